"""One backend's tools on one file, or on one session."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .client import Json
from .gateway import Gateway


class FileTools:
    """A tool's name needs no prefix if it is `backend`'s."""

    def __init__(self, gateway: Gateway, backend: str, binary: str) -> None:
        self.gateway, self.backend, self.binary = gateway, backend, binary
        self.path = gateway.workspace / binary

    def _call(self, how: Callable[..., Any], tool: str, arguments: dict[str, Any]) -> Any:
        return how(tool if "__" in tool else f"{self.backend}__{tool}", binary=self.binary, **arguments)

    def text(self, tool: str, **arguments: Any) -> Any:
        return self._call(self.gateway.text, tool, arguments)

    def json(self, tool: str, **arguments: Any) -> Any:
        return self._call(self.gateway.json, tool, arguments)

    def items(self, tool: str, **arguments: Any) -> Any:
        return self._call(self.gateway.items, tool, arguments)

    def error(self, tool: str, **arguments: Any) -> Any:
        return self._call(self.gateway.error, tool, arguments)


class SessionTools:
    """`session.run(...)` calls the backend's `run`, and so on. `first` is the answer that opened it."""

    def __init__(self, gateway: Gateway, backend: str, first: Json) -> None:
        self.gateway, self.backend, self.first, self.id = gateway, backend, first, first["session"]

    def __getattr__(self, tool: str) -> Callable[..., Any]:
        return partial(self.gateway.json, f"{self.backend}__{tool}", session=self.id)

    def text(self, tool: str, **arguments: Any) -> str:
        return self.gateway.text(f"{self.backend}__{tool}", session=self.id, **arguments)

    def error(self, tool: str, **arguments: Any) -> str:
        return self.gateway.error(f"{self.backend}__{tool}", session=self.id, **arguments)
