//! Serves the slash commands of `.claude/commands` as MCP prompts, for clients that do not read that folder.

mod text;

use std::process::ExitCode;

use regate_kit::Context;
use rmcp::model::{
    ErrorData, GetPromptRequestParams, GetPromptResponse, GetPromptResult, Implementation, ListPromptsResult,
    PaginatedRequestParams, Prompt, PromptArgument, PromptMessage, Role, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler};

use crate::text::{COMMANDS, Document};

struct Pipelines;

pub fn serve(_: Context) -> ExitCode {
    regate_kit::serve_handler(Pipelines)
}

fn listing(command: &Document) -> Prompt {
    let arguments =
        command.arguments().map(|(name, required)| PromptArgument::new(name).with_required(required));
    Prompt::new(command.name, command.field("description"), Some(arguments.collect()))
}

impl ServerHandler for Pipelines {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_prompts().build())
            .with_server_info(Implementation::new("regate-pipeline", env!("CARGO_PKG_VERSION")))
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(COMMANDS.iter().map(listing).collect()))
    }

    async fn get_prompt(
        &self,
        params: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let invalid = |why: String| ErrorData::invalid_params(why, None);
        let command = COMMANDS.iter().find(|command| command.name == params.name);
        let command = command.ok_or_else(|| invalid(format!("Unknown prompt: {}", params.name)))?;
        let given = params.arguments.unwrap_or_default();
        let mut words = Vec::new();
        for (name, required) in command.arguments() {
            match given.get(name).and_then(serde_json::Value::as_str).map(str::trim) {
                Some("") | None if required => return Err(invalid(format!("This prompt needs `{name}`."))),
                Some("") | None => {}
                Some(value) if required && value.contains(' ') => words.push(format!("\"{value}\"")),
                Some(value) => words.push(value.to_owned()),
            }
        }
        let texts = [command.body().replace("$ARGUMENTS", &words.join(" ")), command.agents_named()];
        let messages = texts.into_iter().map(|text| PromptMessage::new_text(Role::User, text));
        Ok(GetPromptResult::new(messages.collect()).into())
    }
}
