"""Asks in words for an answer that fits a JSON Schema. The engine checks that it does."""

import json

from routedeck.core.model.backend import SessionSpec


def schema_instructions(spec: SessionSpec) -> str | None:
    if spec.schema is None:
        return None
    schema = json.dumps(spec.schema, ensure_ascii=False)
    return f"Your final answer is one JSON value and no other text. It fits this schema:\n{schema}"
