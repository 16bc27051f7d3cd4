"""A small MCP client for either era. It keeps one connection for each thread."""

import http.client
import itertools
import json
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

MODERN = "2026-07-28"
LEGACY = "2025-11-25"
META = "io.modelcontextprotocol/"
TIMEOUT_SECONDS = 120
# The gateway closes a connection that has been idle for twice as long.
IDLE_SECONDS = 60

Json = dict[str, Any]
Headers = dict[str, str | None]


class RpcError(Exception):
    def __init__(self, error: Json) -> None:
        super().__init__(error["message"])
        self.code: int = error["code"]
        self.data: Any = error.get("data")


class Reply:
    """An HTTP response. Iterating over it gives its JSON-RPC messages as they arrive."""

    def __init__(self, connection: http.client.HTTPConnection) -> None:
        self._connection = connection
        self._response = connection.getresponse()
        self.status = self._response.status
        self.headers = self._response.headers
        is_stream = self.headers.get_content_type() == "text/event-stream"
        self.body = b"" if is_stream else self._response.read()
        self._messages = self._events() if is_stream else map(json.loads, filter(None, [self.body]))

    def _events(self) -> Iterator[Json]:
        for line in self._response:
            if line.startswith(b"data:"):
                yield json.loads(line[5:])

    def __iter__(self) -> Iterator[Json]:
        return self

    def __next__(self) -> Json:
        return next(self._messages)

    def until(self, method: str) -> Json:
        """The parameters of the next message with this method."""
        params: Json = next(message for message in self if message.get("method") == method)["params"]
        return params

    def close(self) -> None:
        self._response.close()
        self._connection.close()


class Client:
    def __init__(
        self,
        port: int,
        token: str | None,
        version: str = MODERN,
        capabilities: Json | None = None,
        query: str = "",
    ):
        self.port, self.token, self.version = port, token, version
        self.path = f"/mcp?{query}" if query else "/mcp"
        self.capabilities = capabilities or {}
        self.session: str | None = None
        self.introduction: Json = {}
        self._ids = itertools.count(1)
        self._local = threading.local()
        if version != MODERN:
            self._initialize()

    def _initialize(self) -> None:
        about = {"capabilities": self.capabilities, "clientInfo": {"name": "harness", "version": "1"}}
        reply = self.send("initialize", {"protocolVersion": self.version, **about})
        self.introduction = _result(next(reply))
        self.session = reply.headers["mcp-session-id"]
        self.post({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_SECONDS)

    def _kept_connection(self) -> http.client.HTTPConnection:
        if time.monotonic() > getattr(self._local, "good_until", 0):
            self._local.connection = self.connect()
        self._local.good_until = time.monotonic() + IDLE_SECONDS
        connection: http.client.HTTPConnection = self._local.connection
        return connection

    def headers(self, message: Json | None = None) -> dict[str, str]:
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "Authorization": self.token and f"Bearer {self.token}",
            "MCP-Protocol-Version": self.version,
            "Mcp-Session-Id": self.session,
        }
        if message and self.version == MODERN:
            params = message.get("params", {})
            headers |= {
                "Mcp-Method": message.get("method"),
                "Mcp-Name": params.get("name", params.get("uri")),
            }
        return {name: value for name, value in headers.items() if value}

    def http(
        self, verb: str, body: bytes | None = None, headers: Headers | None = None, path: str | None = None
    ) -> Reply:
        """One request on a connection of its own. A header given as None is left out."""
        merged = {name: value for name, value in {**self.headers(), **(headers or {})}.items() if value}
        connection = self.connect()
        connection.request(verb, path or self.path, body, merged)
        return Reply(connection)

    def post(self, message: Json, headers: Headers | None = None) -> Reply:
        return self.http("POST", json.dumps(message).encode(), {**self.headers(message), **(headers or {})})

    def message(self, method: str, params: Json | None = None, id: int | str | None = None) -> Json:
        params = dict(params or {})
        if self.version == MODERN:
            about = {f"{META}protocolVersion": MODERN, f"{META}clientCapabilities": self.capabilities}
            params["_meta"] = about | params.get("_meta", {})
        return {
            "jsonrpc": "2.0",
            "id": next(self._ids) if id is None else id,
            "method": method,
            "params": params,
        }

    def send(self, method: str, params: Json | None = None, id: int | str | None = None) -> Reply:
        """Starts a request, to be read message by message or closed."""
        return self.post(self.message(method, params, id))

    def request(
        self, method: str, params: Json | None = None, seen: Callable[[Json], object] | None = None
    ) -> Json:
        """The result, or RpcError. `seen` gets each message that comes before it."""
        request = self.message(method, params)
        connection = self._kept_connection()
        try:
            connection.request("POST", self.path, json.dumps(request).encode(), self.headers(request))
            response = None
            for message in Reply(connection):
                if "method" not in message:
                    response = message
                elif seen:
                    seen(message)
            if response is None:
                raise ConnectionError(f"the reply to {method} ended without an answer")
        except BaseException:
            connection.close()
            raise
        return _result(response)

    def notices(self, **wanted: object) -> Reply:
        """The stream of what belongs to no request. `wanted` adds to a modern client's filter."""
        if self.version != MODERN:
            return self.http("GET")
        lists = {f"{name}ListChanged": True for name in ("tools", "prompts", "resources")}
        stream = self.send("subscriptions/listen", {"notifications": lists | wanted})
        stream.until("notifications/subscriptions/acknowledged")
        return stream

    def tools(self) -> dict[str, Json]:
        return {tool["name"]: tool for tool in self.request("tools/list")["tools"]}

    def _finish(self, tool: str, arguments: Json, meta: Json) -> Json:
        result = self.request("tools/call", {"name": tool, "arguments": arguments, "_meta": meta})
        while job := result.get("_meta", {}).get("regate/job"):
            result = self.request("tools/call", {"name": "gateway__job", "arguments": {"id": job}})
        return result

    def call(self, tool: str, /, **arguments: object) -> Json:
        """The whole result, error or not. A call that becomes a job is waited for."""
        return self._finish(tool, arguments, {})

    def text(self, tool: str, /, **arguments: object) -> str:
        """The text of a call that must succeed."""
        result = self.call(tool, **arguments)
        assert not result.get("isError"), f"{tool} failed: {text_of(result)}"
        return text_of(result)

    def json(self, tool: str, /, **arguments: object) -> Any:
        """The JSON rendering of a call that must succeed."""
        result = self._finish(tool, arguments, {"regate/format": "json"})
        assert not result.get("isError"), f"{tool} failed: {text_of(result)}"
        return result["structuredContent"]

    def error(self, tool: str, /, **arguments: object) -> str:
        """The text of a call that must fail."""
        result = self.call(tool, **arguments)
        assert result.get("isError"), f"{tool} did not fail: {text_of(result)}"
        return text_of(result)

    def items(self, tool: str, /, **arguments: object) -> list[Any]:
        """The items of all pages."""
        page = self.json(tool, **arguments)
        items = list(page["items"])
        while page["next_offset"] is not None:
            page = self.json(tool, **arguments | {"offset": page["next_offset"]})
            items += page["items"]
        return items


def text_of(result: Json) -> str:
    return "\n".join(part["text"] for part in result["content"] if part["type"] == "text")


def _result(response: Json) -> Json:
    if "error" in response:
        raise RpcError(response["error"])
    result: Json = response["result"]
    return result
