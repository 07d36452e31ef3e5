"""A tool: its arguments, the schema that a client is shown, and the check of a call against it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeVar, get_type_hints

import msgspec

from routedeck.bridges.mcp.call import ToolCall
from routedeck.bridges.mcp.connection import Json
from routedeck.core.base.errors import BadInput, Refusal


class Arguments(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    old_ids: ClassVar[tuple[str, ...]] = ()
    """The fields that name work on record, for which the start of an id will do."""


_Function = TypeVar("_Function", bound=Callable[[ToolCall, Any], Json])
# Limits are enforced with a clear message. To state them in advance would cost every caller tokens.
_SHOWN = ("type", "enum", "items", "properties", "required", "description")


@dataclass(frozen=True)
class Tool:
    function: Callable[[ToolCall, Any], Json]
    reads_only: bool
    refused: Mapping[str, str]
    """The plugin's arguments that have no meaning here, each with the reason."""
    shown: Json | None

    @cached_property
    def arguments(self) -> type[Arguments]:
        kind: type[Arguments] = get_type_hints(self.function)["given"]
        return kind

    @property
    def description(self) -> str:
        return " ".join((inspect.getdoc(self.function) or "").split())

    @cached_property
    def schema(self) -> Json:
        return (self.shown or schema_of(self.arguments, {})) | {"additionalProperties": False}

    def __call__(self, call: ToolCall, given: Json) -> Json:
        for name in given.keys() & self.refused:
            raise unsupported(name, self.refused[name])
        try:
            arguments = msgspec.convert(given, self.arguments)
        except msgspec.ValidationError as error:
            names = ", ".join(self.arguments.__struct_encode_fields__) or "no arguments"
            raise BadInput("INVALID_INPUT", f"{error}.", f"It takes: {names}.") from None
        whole = {
            field: call.full_id(name)
            for field in arguments.old_ids
            if (name := getattr(arguments, field))
        }
        return self.function(call, msgspec.structs.replace(arguments, **whole))


class Tools(dict[str, Tool]):
    def add(
        self,
        *,
        reads_only: bool = False,
        refused: Mapping[str, str] | None = None,
        schema: Json | None = None,
    ) -> Callable[[_Function], _Function]:
        """Registers a function as a tool, under its name and docstring. `given` is its input."""

        def register(function: _Function) -> _Function:
            self[function.__name__] = Tool(function, reads_only, refused or {}, schema)
            return function

        return register


def unsupported(argument: str, why: str) -> Refusal:
    return Refusal("UNSUPPORTED_OPTION", f"`{argument}` cannot be honoured: {why}.")


def schema_of(kind: type[msgspec.Struct], spelling: Mapping[str, str]) -> Json:
    """The JSON Schema of a struct, without `$ref` and `anyOf`, which some providers reject."""
    (root,), named = msgspec.json.schema_components([kind], ref_template="{name}")

    def compact(schema: Json) -> Json:
        schema = named.get(schema.get("$ref", ""), schema)
        if branches := [part for part in schema.get("anyOf", ()) if part.get("type") != "null"]:
            return compact(branches[-1])  # Of an object and its short form, the object.
        kept = {key: schema[key] for key in _SHOWN if schema.get(key) not in (None, [])}
        # A class's docstring, and the wording of a limit, are not meant for a model.
        if "title" in schema or spelling:
            kept.pop("description", None)
        if "enum" in kept:
            kept["type"] = "string"
        if "items" in kept:
            kept["items"] = compact(kept["items"])
        if "required" in kept:
            kept["required"] = [spelling.get(key, key) for key in kept["required"]]
        if "properties" in kept:
            parts = kept["properties"].items()
            kept["properties"] = {spelling.get(key, key): compact(part) for key, part in parts}
        return kept

    return compact(root)
