//! Serves a backend's tools and resources as a stdio MCP server.

use std::fmt;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CompleteRequestParams, CompleteResult,
    ErrorData, Implementation, JsonObject, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult,
    MetaObject, PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult,
    Resource, ResourceContents, ResourceTemplate, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler, ServiceExt};

use crate::call::wants_json;
use crate::tool::failure;
use crate::transport::Stdio;
use crate::{Call, Context, Resources, Template, Tool, resource};

/// The exit code of a backend whose engine is missing (`EX_UNAVAILABLE`).
pub const NOT_INSTALLED: u8 = 69;
/// Parsers recurse, and the depth is the file's choice.
const STACK_BYTES: usize = 16 << 20;
const TEXT: &str = "text/plain";

/// Return this from a backend's start to leave the tool list. The text says how to install the engine.
#[derive(Debug)]
pub struct NotInstalled(pub String);

impl fmt::Display for NotInstalled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for NotInstalled {}

pub struct Backend<S> {
    pub state: S,
    pub tools: Vec<Tool<S>>,
}

/// Runs until stdin closes. `start` runs before any thread does, so that it can confine the process.
pub fn serve<S: Send + Sync + 'static>(
    name: &'static str,
    context: Context,
    start: impl FnOnce(&Context) -> Result<Backend<S>>,
) -> ExitCode {
    serve_with_resources(name, context, None, start)
}

pub fn serve_with_resources<S: Send + Sync + 'static>(
    name: &'static str,
    context: Context,
    resources: Option<Resources<S>>,
    start: impl FnOnce(&Context) -> Result<Backend<S>>,
) -> ExitCode {
    let max_output = context.settings.max_output();
    let server = |backend| Server { name, max_output, backend: Arc::new(backend), resources };
    exit(start(&context).map(server).and_then(run))
}

/// For a backend that has no tools.
pub fn serve_handler(handler: impl ServerHandler) -> ExitCode {
    exit(run(handler))
}

fn exit(outcome: Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            if error.is::<NotInstalled>() { NOT_INSTALLED.into() } else { ExitCode::FAILURE }
        }
    }
}

fn run(server: impl ServerHandler) -> Result<()> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
    let served = runtime.block_on(async {
        server.serve(Stdio::open()).await?.waiting().await?;
        Ok(())
    });
    runtime.shutdown_background();
    served
}

struct Server<S> {
    name: &'static str,
    max_output: usize,
    backend: Arc<Backend<S>>,
    resources: Option<Resources<S>>,
}

impl<S: Send + Sync + 'static> Server<S> {
    fn templates(&self) -> &'static [Template] {
        self.resources.as_ref().map_or(&[], |resources| resources.templates)
    }

    async fn run_tool(
        &self,
        name: &str,
        given: JsonObject,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResult, ErrorData> {
        let backend = self.backend.clone();
        let Some(index) = backend.tools.iter().position(|tool| tool.listing.name == name) else {
            return Err(ErrorData::invalid_params(format!("Unknown tool: {name}"), None));
        };
        let call = Call::new(request, self.max_output);
        let running =
            tokio::task::spawn_blocking(move || backend.tools[index].call(&backend.state, &call, given));
        Ok(running.await.unwrap_or_else(|panic| {
            let message = format!(
                "regate's {} backend hit a bug ({panic}). Only this call failed: try another engine, and report it.",
                self.name
            );
            failure(&message, self.max_output)
        }))
    }
}

impl<S: Send + Sync + 'static> ServerHandler for Server<S> {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder().enable_tools().build();
        if self.resources.is_some() {
            capabilities.resources = Some(Default::default());
            capabilities.completions = Some(JsonObject::new());
        }
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new(format!("regate-{}", self.name), env!("CARGO_PKG_VERSION")))
    }

    /// Asked for JSON, it adds each tool's result schema. That cannot be `outputSchema`, which would
    /// promise JSON in every answer.
    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let list = |tool: &Tool<S>| {
            if !wants_json(&request) {
                return tool.listing.clone();
            }
            let mut meta = MetaObject::new();
            meta.insert("regate/result".into(), (tool.result_schema)().into());
            tool.listing.clone().with_meta(meta)
        };
        Ok(ListToolsResult::with_all_items(self.backend.tools.iter().map(list).collect()))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Ok(self.run_tool(&params.name, params.arguments.unwrap_or_default(), request).await?.into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let fixed = self.templates().iter().filter(|own| !own.has_variables());
        let list = |own: &Template| {
            Resource::new(own.uri, own.name).with_description(own.description).with_mime_type(TEXT)
        };
        Ok(ListResourcesResult::with_all_items(fixed.map(list).collect()))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let variable = self.templates().iter().filter(|own| own.has_variables());
        let list = |own: &Template| {
            ResourceTemplate::new(own.uri, own.name).with_description(own.description).with_mime_type(TEXT)
        };
        Ok(ListResourceTemplatesResult::with_all_items(variable.map(list).collect()))
    }

    async fn read_resource(
        &self,
        params: ReadResourceRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let missing =
            |why: String| ErrorData::resource_not_found(why, Some(serde_json::json!({"uri": params.uri})));
        let (tool, arguments) = resource::resolve(self.templates(), &params.uri)
            .ok_or_else(|| missing("Resource not found. See resources/templates/list.".into()))?;
        let result = self.run_tool(tool, arguments, request).await?;
        let text: String =
            result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
        let (text, kind) = match result.structured_content {
            _ if result.is_error == Some(true) => return Err(missing(text)),
            Some(json) => (json.to_string(), "application/json"),
            None => (text, TEXT),
        };
        Ok(ReadResourceResult::new(vec![ResourceContents::text(text, params.uri).with_mime_type(kind)])
            .into())
    }

    async fn complete(
        &self,
        params: CompleteRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CompleteResult, ErrorData> {
        let Some(Resources { choices, .. }) = self.resources else { return Ok(CompleteResult::default()) };
        let (backend, argument) = (self.backend.clone(), params.argument);
        let given = params.context.and_then(|context| context.arguments).unwrap_or_default();
        let completing = tokio::task::spawn_blocking(move || {
            // What is half typed is often wrong, and that is no error.
            let all = choices(&backend.state, &argument.name, &given).unwrap_or_default();
            CompleteResult::new(resource::completion(all, &argument.value))
        });
        Ok(completing.await.unwrap_or_default())
    }
}
