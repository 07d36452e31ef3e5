"""Has an endpoint enforce a JSON Schema, where it can."""

from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from routedeck.core.model.backend import SessionSpec


def constraint(spec: SessionSpec, model: Model, *, tools: bool) -> ModelSettings | None:
    """Has a Chat Completions server hold the reply to the schema, which small models need.

    Never beside tools: a reply that is held so cannot be a call.
    """
    # Told by name, since importing the class would load its SDK for the other protocol too.
    if spec.schema is None or tools or not type(model).__name__.endswith("ChatModel"):
        return None
    # pydantic-ai's own way to send this rewrites the schema, and closes its open objects.
    shape = {"type": "json_schema", "json_schema": {"name": "answer", "schema": spec.schema}}
    return ModelSettings(extra_body={"response_format": shape})
