"""Rewrites the user's paths in the links and generated files of a copied folder."""

import os
import re
import secrets
import shlex
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from routedeck.core.changes.environments.moves import Escape, Moves
from routedeck.core.changes.files.scan import StatKey
from routedeck.core.changes.git.command import at

# Installers and build tools write absolute paths only into these files. No other file is read.
_GENERATED = re.compile(
    rb"""(?:\.ninja | /(?:
        \.?bin/[^/\0]+
      | (?:site|dist)-packages/(?:[^/\0]+\.(?:py|pth|egg-link) | [^/\0]+/direct_url\.json)
      | node_modules/\.(?:modules\.yaml | pnpm-workspace-state[^/\0]*)
      | pyvenv\.cfg | \.pdm-python
      | CMakeCache\.txt | CMakeFiles/[^\0]+\.(?:cmake|make|txt|d) | CTestTestfile\.cmake
      | cmake_install\.cmake | Makefile2? | meson-info/[^/\0]+
    ))(?=\0)""",
    re.VERBOSE,
)
_MAX_BYTES = 32 << 20
_MAX_SHEBANG = 127
_SHEBANG = re.compile(r"#! ?(/.*/(?:python|pypy)[\d.]*t?)( -\S+)?\n")
_SHELL_SHEBANG = re.compile(r"#!/bin/sh\n'''exec' (.+?)( -\S+)? \"\$0\" \"\$@\"\n' '''.*\n")


def named(files: Iterable[bytes], ending: re.Pattern[bytes]) -> list[bytes]:
    """The names that match the pattern, in one fast pass. Each is matched as /NAME and a NUL."""
    text = b"/" + b"\0/".join(files) + b"\0"
    spans = (
        (text.rfind(b"\0", 0, match.start()) + 2, text.find(b"\0", match.end() - 1))
        for match in ending.finditer(text)
    )
    return [text[start:end] for start, end in dict.fromkeys(spans)]


def links_in(files: Mapping[bytes, StatKey]) -> list[bytes]:
    return [name for name, status in files.items() if stat.S_ISLNK(status[0])]


def rewrite_folder(
    old: Path, new: Path, files: Mapping[bytes, StatKey], moves: Moves
) -> list[bytes]:
    """Rewrites `new`, a copy of `old`. Returns the names that were replaced or removed."""
    rewritten = [name for name in links_in(files) if _rewrite_link(old, new, name, moves)]
    for name in named(files, _GENERATED):
        mode, size = files[name][:2]
        if stat.S_ISREG(mode) and size <= _MAX_BYTES and _rewrite_file(at(new, name), moves):
            rewritten += [name, *_remove_bytecode(new, name)]
    return rewritten


def read(path: Path) -> str:
    """The file's text. Empty if it is binary or unreadable."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            start = file.read(1024)
            return "" if b"\0" in start else os.fsdecode(start + file.read(_MAX_BYTES))
    except OSError:
        return ""


def replace(path: Path, text: str) -> None:
    """Writes by rename, so that a file which shares its content with another is left as it is."""
    draft = _draft_of(path)
    draft.write_bytes(os.fsencode(text))
    draft.chmod(stat.S_IMODE(path.lstat().st_mode))
    draft.replace(path)


def split_script(text: str) -> tuple[str, str, str] | None:
    """A Python script's interpreter, the interpreter's options and the body."""
    if match := _SHEBANG.match(text):
        return match[1], match[2] or "", text[match.end() :]
    if match := _SHELL_SHEBANG.match(text):
        quoted = match[1][0] in "'\"" and match[1][-1] == match[1][0]
        interpreter = match[1][1:-1] if quoted else match[1]
        return re.sub(r"""'"'"'|'\\''""", "'", interpreter), match[2] or "", text[match.end() :]
    return None


def join_script(interpreter: str, options: str, body: str) -> str:
    if len(os.fsencode(interpreter + options)) + 3 <= _MAX_SHEBANG and " " not in interpreter:
        return f"#!{interpreter}{options}\n{body}"
    # The kernel cuts a shebang at a space or when it is long. Python reads this form as a string.
    return f"#!/bin/sh\n'''exec' {shlex.quote(interpreter)}{options} \"$0\" \"$@\"\n' '''\n{body}"


def _rewrite_link(old: Path, new: Path, name: bytes, moves: Moves) -> bool:
    target = os.readlink(bytes(new) + b"/" + name)
    relative = os.path.normpath(name + b"/../" + target)
    if not target.startswith(b"/") and not (relative + b"/").startswith(b"../"):
        return False
    absolute = os.path.normpath(at(old, name).parent / os.fsdecode(target))
    moves.learn_spellings(absolute)
    wanted = moves.path(absolute)
    if wanted == absolute and target.startswith(b"/"):
        return False
    draft = _draft_of(at(new, name))
    draft.symlink_to(wanted)
    draft.replace(at(new, name))
    return True


def _rewrite_file(path: Path, moves: Moves) -> bool:
    text = read(path)
    if script := split_script(text):
        interpreter, options, body = script
        moves.learn_spellings(interpreter)
        moved = moves.path(interpreter), options, moves.text(body, _for_string)
        wanted = text if moved == script else join_script(*moved)
    else:
        if path.suffix in (".pth", ".egg-link") or "editable" in path.name:
            moves.learn_spellings(text)
        wanted = moves.text(text, _escape_for(path))
    if wanted != text:
        replace(path, wanted)
    return wanted != text


def _escape_for(path: Path) -> Escape:
    if path.suffix in (".py", ".json", ".js", ".nu"):
        return _for_string
    if path.parent.name in ("bin", ".bin"):
        return _for_shell
    if path.suffix == ".ninja":
        return _for_ninja
    return lambda new, before: _for_string(new, before) if before.startswith("import") else new


def _open_quote(before: str) -> str:
    """The quote that is still open at the end of this text."""
    rest = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(['"]).*""", r"\1", before)
    return rest[-1] if rest.endswith(("'", '"')) else ""


def _for_string(new: str, before: str) -> str:
    quote = _open_quote(before)
    return re.sub(rf"[\\{quote}]", r"\\\g<0>", new)


def _for_shell(new: str, before: str) -> str:
    match _open_quote(before):
        case "'":
            return new.replace("'", "'\\''")
        case '"':
            return re.sub(r'["$`\\]', r"\\\g<0>", new)
    return new if before.startswith("#") else shlex.quote(new)


def _for_ninja(new: str, before: str) -> str:
    if before.startswith("build "):
        return re.sub(r"[$ :]", r"$\g<0>", new)
    return _for_shell(new, before).replace("$", "$$")


def _remove_bytecode(root: Path, name: bytes) -> list[bytes]:
    """Removes a rewritten module's bytecode, which Python trusts if size and mtime still match."""
    if not name.endswith(b".py"):
        return []
    source = at(root, name)
    stale = list(source.parent.glob(f"__pycache__/{source.stem}.*.pyc"))
    for path in stale:
        path.unlink()
    return [bytes(path.relative_to(root)) for path in stale]


def _draft_of(path: Path) -> Path:
    return path.with_name(f".routedeck-{secrets.token_hex(8)}")
