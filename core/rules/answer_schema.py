"""Checks answers against a JSON Schema, since not every backend does. Slow to import."""

import json
from collections.abc import Mapping
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from routedeck.core.base.errors import BadInput, Problem
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.text.json_in_text import json_in


def check_schema(schema: Mapping[str, Any]) -> None:
    try:
        validator_for(schema, Draft202012Validator).check_schema(dict(schema))
    except SchemaError as error:
        raise BadInput("INVALID_SCHEMA", f"That is not a JSON Schema: {error.message}.") from None
    if schema.get("type") != "object":
        message = 'The schema must have "type": "object", since models accept no other.'
        raise BadInput("INVALID_SCHEMA", message)


def conforming(answer: str, schema: Mapping[str, Any]) -> str:
    """Return the answer's JSON without the text around it, or raise if it breaks the schema."""
    hint = Hint.of("`", Fix("send"), "` can ask it to try again.")
    if (value := json_in(answer)) is None:
        raise Problem("SCHEMA_NOT_MET", "The answer holds no JSON.", hint)
    # An empty registry, or a $ref would be fetched from the network.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        error = best_match(validator.iter_errors(value))
    except Unresolvable as reference:
        raise Problem("SCHEMA_NOT_MET", f"The schema refers outside itself: {reference}.") from None
    if error:
        message = f"The answer breaks the schema at {error.json_path}: {error.message[:300]}."
        raise Problem("SCHEMA_NOT_MET", message, hint)
    return json.dumps(value, ensure_ascii=False)
