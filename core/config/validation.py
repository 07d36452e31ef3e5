"""Validates a config, and reports every wrong key with its fix.

Messages never quote a value, since a misplaced one may be an API key.
"""

import difflib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

import msgspec
from msgspec import inspect as types

from routedeck.core.config.backend_settings import ApiSettings
from routedeck.core.config.settings import Config

_NAME = re.compile(r"\w[\w.:/-]{0,63}")
_HOST_NAME = re.compile(r"\w[\w.-]{0,63}")
_Path = tuple[str, ...]


class ValidationIssue(NamedTuple):
    path: _Path
    what: str
    fix: str

    @property
    def key(self) -> str:
        return (
            ".".join(part if re.fullmatch(r"[\w-]+", part) else f'"{part}"' for part in self.path)
            or "it"
        )


def type_issues(document: dict[str, Any], kind: type) -> Iterator[ValidationIssue]:
    return _issues((), document, kind)


def nul_issues(value: object, path: _Path = ()) -> Iterator[ValidationIssue]:
    """Finds NUL characters, which TOML allows but no path, command or variable can contain."""
    if isinstance(value, str) and "\0" in value:
        yield ValidationIssue(path, "holds a NUL character", "Remove the \\u0000.")
    elif isinstance(value, list):
        for item in value:
            yield from nul_issues(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from nul_issues(key, path)
            yield from nul_issues(item, (*path, key))


def reference_issues(config: Config) -> Iterator[ValidationIssue]:
    for table, names in (("backends", config.backends), ("routes", config.routes)):
        for name in names:
            if not _NAME.fullmatch(name):
                fix = "Use up to 64 letters, digits and . : / _ -"
                yield ValidationIssue((table, name), "is not a usable name", fix)
    for name in config.hosts:
        if not _HOST_NAME.fullmatch(name) or name.casefold() == "local":
            fix = 'Use up to 64 letters, digits and . _ -, other than "local".'
            yield ValidationIssue(("hosts", name), "is not a usable name", fix)
    for name, route in config.routes.items():
        backend = config.backends.get(route.backend)
        if backend is None:
            fix = choose(route.backend, config.backends, f"Add [backends.{route.backend}].")
            yield ValidationIssue(("routes", name, "backend"), "names no backend", fix)
        elif isinstance(backend, ApiSettings) and route.model is None:
            yield ValidationIssue(
                ("routes", name, "model"), "is missing", "An `api` route needs a model."
            )
    for pool, members in config.pools.items():
        for member in members:
            if member not in config.routes:
                fix = choose(member, config.routes, f"Add [routes.{member}].")
                yield ValidationIssue(
                    ("pools", pool), f'lists "{member}", which is not a route', fix
                )
    folders = [(("projects", folder), folder) for folder in config.projects]
    for key, places in msgspec.structs.asdict(config.harness).items():
        folders += ((("harness", key), place) for place in places)
    folders += ((("mcp", "folders"), folder) for folder in config.mcp.folders)
    for path, folder in folders:
        if not folder.startswith("~/") and not Path(folder).is_absolute() and folder != "~":
            yield ValidationIssue(path, "is not an absolute path", "Start it with / or ~/.")


def _issues(path: _Path, value: Any, annotation: Any) -> Iterator[ValidationIssue]:
    try:
        msgspec.convert(value, annotation)
        return
    except msgspec.ValidationError as error:
        # The message of the table's own validation, used if each key has the right type.
        as_a_whole = ValidationIssue(path, "is not valid", f"{error}.")
    options = _options(annotation)
    first = options[0]
    if (
        isinstance(value, list)
        and isinstance(first, types.VarTupleType)
        and isinstance(first.item_type, types.StructType)
    ):
        yield from _entry_issues(path, value, first, first.item_type.cls)
        return
    tables = {str(kind.tag): kind.cls for kind in options if isinstance(kind, types.StructType)}
    if not tables and not isinstance(first, types.DictType):
        yield ValidationIssue(path, "has a wrong value", f"It takes {_describe(first)}.")
    elif not isinstance(value, dict):
        yield ValidationIssue(path, "is not a table", "It takes keys and their values.")
    elif not tables:
        key_type, item_type = get_args(annotation)
        for key, item in value.items():
            if get_origin(key_type) is Literal and key not in get_args(key_type):
                yield ValidationIssue((*path, key), "is unknown", choose(key, get_args(key_type)))
            elif any(_issues(path, key, key_type)):
                fix = f"It takes {_describe(_options(key_type)[0])}."
                yield ValidationIssue((*path, key), "is not a usable name", fix)
            else:
                yield from _issues((*path, key), item, item_type)
    elif len(tables) == 1:
        yield from list(_table_issues(path, value, *tables.values())) or [as_a_whole]
    elif (tag := str(value.get("type", ""))) in tables:
        rest = {key: item for key, item in value.items() if key != "type"}
        yield from list(_table_issues(path, rest, tables[tag])) or [as_a_whole]
    else:
        yield ValidationIssue(
            (*path, "type"), "is unknown" if tag else "is missing", choose(tag, tables)
        )


def _entry_issues(
    path: _Path, entries: list[Any], listed: types.VarTupleType, kind: type
) -> Iterator[ValidationIssue]:
    least, most = listed.min_length or 0, listed.max_length
    if not least <= len(entries) <= (most or len(entries)):
        fix = f"It takes {least} to {most or 'any number of'} entries."
        yield ValidationIssue(path, f"has {len(entries)} entries", fix)
        return
    for number, entry in enumerate(entries, 1):
        yield from _issues((*path, str(number)), entry, kind)


def _table_issues(path: _Path, table: dict[str, Any], kind: Any) -> Iterator[ValidationIssue]:
    fields = {field.encode_name: field for field in msgspec.structs.fields(kind)}
    for key, value in table.items():
        if key in fields:
            yield from _issues((*path, key), value, fields[key].type)
        elif not kind.__struct_config__.forbid_unknown_fields:
            continue
        elif isinstance(value, dict) and value.keys() & fields and len(path) > 1:
            quoted = f'[{".".join(path[:-1])}."{path[-1]}.{key}"]'
            yield ValidationIssue(
                (*path, key), "is unknown", f"A name with a dot needs quotes: {quoted}."
            )
            return
        else:
            yield ValidationIssue((*path, key), "is unknown", choose(key, fields))
    misspelt = [key for key in table if key not in fields]
    for name, field in fields.items():
        if field.required and name not in table and not difflib.get_close_matches(name, misspelt):
            wanted = _describe(_options(field.type)[0])
            yield ValidationIssue((*path, name), "is missing", f"Add it: {wanted}.")


def _options(annotation: Any) -> list[types.Type]:
    kind = types.type_info(annotation)
    members = kind.types if isinstance(kind, types.UnionType) else (kind,)
    return [member for member in members if not isinstance(member, types.NoneType)]


def _describe(kind: types.Type) -> str:
    match kind:
        case types.Metadata(extra_json_schema={"description": description}):
            return str(description)
        case types.LiteralType():
            return " or ".join(f'"{value}"' for value in kind.values)
        case types.BoolType():
            return "true or false, without quotes"
        case types.IntType():
            return f"a whole number from {kind.ge or 0}, without quotes"
        case types.FloatType():
            least = f"above {kind.gt:g}" if kind.gt is not None else f"from {kind.ge or 0:g}"
            most = f" and up to {kind.le:,.0f}" if kind.le else ""
            return f"seconds, {least}{most}, without quotes"
        case types.VarTupleType(item_type=types.StructType(fields=fields)):
            needed = ", ".join(field.name for field in fields if field.required)
            return f"a list of entries, each with {needed}"
        case types.CollectionType(item_type=types.LiteralType() as item):
            return f"a list of {_describe(item)}"
        case types.CollectionType():
            return 'a list such as ["one", "two"]'
    return "text in quotes"


def choose(given: str, known: Iterable[str], otherwise: str = "") -> str:
    names = list(known)
    if close := difflib.get_close_matches(given, names, n=1) or [
        name for name in names if name.lower() == given.lower()
    ]:
        return f'Did you mean "{close[0]}"?'
    return otherwise or f"Use one of: {', '.join(names)}."
