"""Tells which schemas Codex can enforce. It sends each in OpenAI's strict mode.

Rewriting a schema for that mode would change which answers it allows.
"""

from collections.abc import Mapping
from typing import Any

_KEYWORDS = frozenset(
    {"type", "title", "description", "enum", "const", "anyOf", "$defs", "$ref"}
    | {"properties", "required", "additionalProperties", "items", "minItems", "maxItems"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
)
_MAX_DEPTH = 5


def strict_schema(schema: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """The schema, if strict mode is known to accept it."""
    if schema and schema.get("type") == "object" and "anyOf" not in schema:
        plain = {key: value for key, value in schema.items() if key != "$schema"}
        return plain if _is_strict(plain, 0) else None
    return None


def _is_strict(schema: Any, depth: int) -> bool:
    if not isinstance(schema, dict) or schema.keys() - _KEYWORDS or depth > _MAX_DEPTH:
        return False
    if "$ref" in schema:
        return len(schema) == 1
    kinds = schema.get("type", ())
    kinds = [kinds] if isinstance(kinds, str) else kinds
    properties = schema.get("properties", {})
    if "object" in kinds and not (
        properties
        and schema.get("additionalProperties") is False
        and set(schema.get("required", ())) == properties.keys()
    ):
        return False
    inner = [*properties.values(), *schema.get("anyOf", ()), *schema.get("$defs", {}).values()]
    if "array" in kinds:
        inner.append(schema.get("items"))
    return bool(kinds or "anyOf" in schema) and all(_is_strict(part, depth + 1) for part in inner)
