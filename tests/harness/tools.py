"""One backend's tools on one file."""

from collections.abc import Callable
from typing import Any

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
