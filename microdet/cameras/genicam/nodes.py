"""Reads a camera's GenICam nodes, and writes them so that a refused change can be undone."""

import difflib
import time
from contextlib import suppress
from typing import Any

from genicam import genapi
from pydantic import TypeAdapter, ValidationError

from microdet.cameras.base import NodeValue
from microdet.cameras.genicam.producer import brief
from microdet.errors import ConfigError, explain

_TYPES: dict[type, type] = {
    genapi.IInteger: int,
    genapi.IFloat: float,
    genapi.IBoolean: bool,
    genapi.ICommand: bool,
}


class Nodes:
    """A name may carry its selector's value, as in `BalanceRatio[Red]`."""

    def __init__(self, node_map: genapi.NodeMap) -> None:
        self._map = node_map
        self._undo: list[tuple[Any, NodeValue]] = []

    def first(self, *names: str) -> str | None:
        """Makers and versions of the standard name the same feature differently."""
        return next((n for n in names if self._map.has_node(n) and genapi.is_available(self._node(n))), None)

    def writable(self, name: str) -> bool:
        return self._map.has_node(name) and genapi.is_writable(self._node(name))

    def choices(self, name: str) -> tuple[str, ...]:
        return self._node(name).symbolics if self.first(name) else ()

    def get(self, *names: str, cached: bool = True) -> Any:
        """The value of the first that can be read, or None."""
        for name in names:
            node: Any = self._selected(name) if self._map.has_node(name.partition("[")[0]) else None
            if hasattr(node, "get_value") and genapi.is_readable(node):
                return node.value if cached else node.get_value(False, True)
        return None

    def execute(self, name: str) -> None:
        self._node(name).execute()

    def set(self, name: str, value: NodeValue) -> None:
        """A command is run by the value true."""
        if not name.isprintable() or not self._map.has_node(name.partition("[")[0]):
            known = [node.node.name for node in self._map.nodes if node.node.is_feature()]
            similar = difflib.get_close_matches(name, known)
            hint = f" (it has {', '.join(similar)})" if similar else ""
            raise ConfigError(f"the camera has no node {name!r}{hint}")
        node = self._selected(name)
        try:
            kind = _TYPES.get(type(node))
            typed = TypeAdapter(kind).validate_python(value) if kind else str(value)
            if isinstance(node, genapi.ICommand):
                if typed:
                    node.execute()
                    while not node.is_done():
                        time.sleep(0.01)
            elif (old := self.get(node.node.name)) != typed:
                if not hasattr(node, "set_value") or not genapi.is_writable(node):
                    raise ConfigError(f"{name} cannot be written, or not with the camera's other settings")
                node.set_value(typed)
                self._undo += [] if old is None else [(node, old)]
        except ValidationError as error:
            raise ConfigError(f"{name} = {value!r}: {explain(error)}") from error
        except (genapi.GenericException, OverflowError, TypeError) as error:
            listed = isinstance(node, genapi.IEnumeration) and value not in node.symbolics
            cause = f"it takes {', '.join(node.symbolics)}" if listed else brief(error)
            raise ConfigError(f"the camera refuses {name} = {value!r}: {cause}") from error

    def set_if_offered(self, name: str, value: NodeValue) -> None:
        if self.writable(name) and (not isinstance(value, str) or value in self.choices(name)):
            self.set(name, value)

    def keep(self) -> None:
        """What was written so far is no longer undone."""
        self._undo.clear()

    def undo(self) -> None:
        while self._undo:
            node, old = self._undo.pop()
            with suppress(genapi.GenericException):
                node.set_value(old)

    def _node(self, name: str) -> Any:
        return self._map.get_node(name)

    def _selected(self, name: str) -> Any:
        plain, _, choice = name.removesuffix("]").partition("[")
        node = self._node(plain)
        if choice:
            if not node.node.selecting_features:
                raise ConfigError(f"{plain} has no selector; leave out [{choice}]")
            self.set(node.node.selecting_features[0].node.name, choice)
        return node
