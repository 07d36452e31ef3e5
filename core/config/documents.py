"""Reads a user-written JSON, TOML or YAML file, and explains its errors."""

import io
import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from routedeck.core.base.errors import BadInput
from routedeck.core.base.files import MAX_SETTINGS, read_text
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.config.validation import ValidationIssue, nul_issues, type_issues
from routedeck.core.text.terminal_safe import encodable

MAX_DOCUMENT = 4 * 1024 * 1024
_Kind = TypeVar("_Kind")
_ANY = (".json", ".toml", ".yaml", ".yml")
_NUMBERED = re.compile(r" #\d")
_COMMON_MISTAKES = (
    (_ANY, r"^```", "is a Markdown code fence. Remove it, and the one that closes it."),
    (_ANY, r"(^ *|[:=-])\xa0", "has a no-break space, as web pages do. Type a plain one."),
    ((".yaml", ".yml"), r"^ *\t", "is indented with a tab. YAML takes only spaces."),
    ((".yaml", ".yml"), r"^[ -]*\w+: \w[^#:\n]*: ", "has a colon in its text. Put that in quotes."),
    ((".json",), r"^[ \t]*(//|/\*|#)", "is a comment. JSON has none, but YAML and TOML do."),
    ((".json",), r",\s*[}\]]", "has a comma after the last entry. Remove it."),
    (
        (".json", ".toml"),
        r'^ *("?[\w.-]+"? *[:=] *\[?)?[“”‘’„]',
        'has curly quotes. Type straight quotes: "…".',
    ),
    (
        (".toml",),
        r"^[\w. -]+= *(?!(true|false|inf|nan)\b)[A-Za-z~/]",
        'has text without quotes. Write key = "value".',
    ),
)


def read_document(
    path: Path, reason: str, ending: str | None = None, max_bytes: int = MAX_DOCUMENT
) -> dict[str, Any]:
    """Parses a file. `reason` is the code of any error. `ending` overrides the file's suffix."""
    ending = ending or path.suffix.lower()
    if ending not in _PARSERS:
        raise BadInput(
            reason, f"{path} has an unknown file extension.", "Use .json, .toml, .yaml or .yml."
        )
    with _parsing(path, reason, ending, max_bytes) as text:
        if not text.strip():
            raise BadInput(reason, f"{path} is empty.")
        document = _as_json(_PARSERS[ending](text))
    if not isinstance(document, dict):
        raise BadInput(reason, f"{path} must hold keys and values at its top level.")
    return document


def read_toml(path: Path, reason: str) -> dict[str, Any]:
    """Parses a settings file, which may be empty."""
    with _parsing(path, reason, ".toml", MAX_SETTINGS) as text:
        document = tomllib.loads(text)
        raise_issues(path, nul_issues(document), reason)
    return document


def validated(document: dict[str, Any], kind: type[_Kind], path: Path, reason: str) -> _Kind:
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        raise_issues(path, type_issues(document, kind), reason)
        raise _invalid(path, reason, f"{path} is not valid: {error}.") from None


def raise_issues(path: Path, issues: Iterable[ValidationIssue], reason: str = "BAD_CONFIG") -> None:
    if found := list(issues):
        what = "; ".join(f"{issue.key} {issue.what}" for issue in found)
        keys: dict[str, list[str]] = {}
        for issue in found:
            keys.setdefault(issue.fix, []).append(issue.key)
        fixes = [f"{', '.join(keys[fix])}: {fix}" if found[1:] else fix for fix in keys]
        raise _invalid(path, reason, f"{path}: {what}.", "\n".join(fixes))


@contextmanager
def _parsing(path: Path, reason: str, ending: str, max_bytes: int) -> Iterator[str]:
    """Yields the file's text, and turns read and parse errors into `BadInput`."""
    try:
        text = read_text(path, max_bytes)
    except OSError as error:
        raise _invalid(path, reason, f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise _invalid(path, reason, f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    try:
        yield text
    except (ValueError, RecursionError) as error:
        message = f"{path} is not valid {ending[1:].upper()}: {error}."
        raise _invalid(
            path, reason, message, _likely_cause(text, ending) or "Fix that line."
        ) from None


def _likely_cause(text: str, ending: str) -> str | None:
    """A hint for a common mistake in the text. A parser's own message rarely names the cause."""
    for endings, mistake, fix in _COMMON_MISTAKES:
        if ending in endings and (found := re.search(mistake, text, re.MULTILINE)):
            line = text.count("\n", 0, found.start()) + 1
            return f"Line {line} {fix}"
    return None


def _json(text: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, value in pairs:
            if key in table:
                raise ValueError(f'the key "{key}" appears twice')
            table[key] = value
        return table

    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        message = error.msg.removesuffix(" at")
        raise ValueError(f"{message} (at line {error.lineno}, column {error.colno})") from None


def _yaml(text: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        # YAML would read the rest of "Sort by column #2 first" as a comment.
        for token in YAML(typ="safe", pure=True).scan(text) if _NUMBERED.search(text) else ():
            if getattr(token, "plain", False) and _NUMBERED.match(text, token.end_mark.index):
                line = token.end_mark.line + 1
                raise ValueError(f"the # in line {line} would cut its text off; put that in quotes")
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        message = str(error).replace('in "<unicode string>", ', "at ")
        raise ValueError(" ".join(message.split())) from None
    except (AssertionError, LookupError, TypeError, AttributeError):
        # The library does not check a value against its !!tag, nor the number after %YAML.
        raise ValueError("a tag or a directive does not fit what follows it") from None


def _as_json(document: Any) -> Any:
    """Converts a document to JSON values, so that a date stays the text that was written."""
    pieces, size = io.StringIO(), 0
    encoder = json.JSONEncoder(default=str, ensure_ascii=False, allow_nan=False)
    try:
        for piece in encoder.iterencode(document):
            # Aliases can expand a small file into a huge document.
            if (size := size + pieces.write(piece)) > 8 * MAX_DOCUMENT:
                raise ValueError("its aliases make it too large")
    except TypeError:
        raise ValueError("one of its keys is not text") from None
    return json.loads(encodable(pieces.getvalue()))


_PARSERS: dict[str, Callable[[str], Any]] = {
    ".json": _json,
    ".toml": tomllib.loads,
    ".yaml": _yaml,
    ".yml": _yaml,
}


def _invalid(path: Path, reason: str, message: str, hint: str | None = None) -> BadInput:
    """An error in a file. For a file of settings, its fix is to edit that file."""
    fix = (Fix("edit", path.name),) if reason == "BAD_CONFIG" else ()
    return BadInput(reason, message, Hint(hint, fix))
