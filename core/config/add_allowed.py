"""Adds patterns to a project's `allow` list in config.toml, and keeps the rest as written."""

import codecs
import os
import tomllib
from collections.abc import Sequence
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from routedeck.core.base.errors import Refusal
from routedeck.core.base.files import replace_file
from routedeck.core.base.fixes import edit_config
from routedeck.core.base.home import Home, expanded
from routedeck.core.base.system import real_path
from routedeck.core.config.load import read_config


def add_allowed(home: Home, project: Path, patterns: Sequence[str]) -> None:
    read_config(home.config)  # This reports a mistake in the file.
    file = Path(os.path.realpath(home.config))  # It may be a link into the user's dotfiles.
    try:
        before = file.read_bytes() if file.exists() else b""
        mark = codecs.BOM_UTF8 if before.startswith(codecs.BOM_UTF8) else b""
        newline = "\r\n" if b"\r\n" in before else "\n"
        text = _with_patterns(before.decode("utf-8-sig").replace("\r\n", "\n"), project, patterns)
        mode = file.stat().st_mode & 0o777 if file.exists() else 0o600
        if not mode & 0o200:
            raise ValueError("it is write-protected")
        replace_file(file, mark + text.replace("\n", newline).encode(), mode=mode)
    except (OSError, ValueError, TOMLKitError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        hint = edit_config(f'Add it to `allow` under [projects."{project}"] yourself.')
        raise Refusal("CONFIG_NOT_WRITTEN", f"{file} cannot be changed: {why}.", hint) from None


def _with_patterns(text: str, project: Path, patterns: Sequence[str]) -> str:
    wanted, document = tomllib.loads(text), tomlkit.parse(text)
    tables = wanted.setdefault("projects", {})
    name = next((name for name in tables if real_path(expanded(name)) == project), str(project))
    is_new = name not in tables
    listed = tables.setdefault(name, {}).setdefault("allow", [])
    listed += (added := [pattern for pattern in patterns if pattern not in listed])
    if is_new and not isinstance(document.get("projects"), tomlkit.items.InlineTable):
        # At the end, since tomlkit would put it between another table and that one's comment.
        gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
        changed = text + gap + tomlkit.dumps({"projects": {name: {"allow": added}}})
    else:
        table = document["projects"].setdefault(name, tomlkit.inline_table())
        if "allow" in table:
            table["allow"].extend(added)
        else:
            _add_key(table, added)
        changed = tomlkit.dumps(document)
    if tomllib.loads(changed) != wanted:
        raise ValueError("the edit would break its layout")
    return changed


def _add_key(table: tomlkit.items.AbstractTable, patterns: list[str]) -> None:
    """Adds `allow` after the table's last key. Comments below that belong to the next table."""
    body = table.value.body if isinstance(table, tomlkit.items.Table) else []
    trailing = []
    while body and body[-1][0] is None:
        trailing.append(body.pop())
    table["allow"] = patterns
    body += reversed(trailing)
