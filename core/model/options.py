"""The options of a task that only some backends support."""

from collections.abc import Collection
from enum import StrEnum


class Option(StrEnum):
    """Each value is the option's label in messages and in `--json` output."""

    PERSONA = "a persona"
    TOOL_FILTER = "a tool filter"
    NO_TOOLS = "no tools"
    TOKEN_LIMIT = "a token limit"
    KEY_FILES = "key file access"
    SCHEMA = "a schema"
    IMAGES = "images"


def required_options(
    *,
    persona: str | None,
    tools: Collection[str] | None,
    max_tokens: int | None,
    read_key_files: bool,
    schema: bool,
    images: bool,
) -> list[Option]:
    """The options that a backend must support to run a task with these settings."""
    required = {
        Option.PERSONA: persona,
        Option.TOOL_FILTER: tools,
        Option.NO_TOOLS: tools is not None and not tools,
        Option.TOKEN_LIMIT: max_tokens,
        Option.KEY_FILES: read_key_files,
        Option.SCHEMA: schema,
        Option.IMAGES: images,
    }
    return [option for option, value in required.items() if value]
