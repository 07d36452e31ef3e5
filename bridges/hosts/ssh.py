"""Builds the `ssh` command that starts routedeck on a host, and explains why it did not start."""

import base64
import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from routedeck.bridges.hosts.wire import PROTOCOL, Hello, Start
from routedeck.core import VERSION
from routedeck.core.base.errors import BadInput, Problem
from routedeck.core.base.fixes import edit_config
from routedeck.core.config.settings import HostSettings
from routedeck.core.text.terminal_safe import terminal_safe

CONNECT_SECONDS = 15
SSH_FAILED = 255
MAX_NOISE = 64 * 1024
NEEDS_A_PERSON = ("HOST_LOGIN_REFUSED", "HOST_KEY_UNKNOWN", "HOST_KEY_CHANGED")
"""Retrying these often could get this machine banned."""
_NOT_FOUND = 127
# One line without single quotes, backslashes or `!`, so that any login shell passes it on as it is.
_FIND_AND_RUN = (
    'for p in "$(command -v routedeck)" "$HOME/.local/bin/routedeck"; do '
    '[ -x "$p" ] && exec "$p" "$@"; done; '
    "for o in -lc -lic; do "
    'p=$("${SHELL:-sh}" $o "command -v routedeck" </dev/null 2>/dev/null | '
    'while read -r l; do case $l in /*/routedeck) echo "$l";; esac; done); '
    '[ -x "$p" ] && exec "$p" "$@"; done; '
    f"exit {_NOT_FOUND}"
)
# Each has the pattern of what ssh says, the reason, the message and the hint.
_CAUSES = (
    (
        "HOST IDENTIFICATION HAS CHANGED",
        "HOST_KEY_CHANGED",
        "The host key of {name} has changed.",
        "Find out why before you trust it. `{ssh}` shows the details.",
    ),
    (
        "Host key verification failed",
        "HOST_KEY_UNKNOWN",
        "The host key of {name} is not known here.",
        "Run `{ssh}` once, and check the fingerprint that it shows.",
    ),
    (
        r"Permission denied \(|Too many authentication failures",
        "HOST_LOGIN_REFUSED",
        "{name} accepts none of your keys, and routedeck types no password.",
        "Load your key with `ssh-add`, or install it with `ssh-copy-id {destination}`.",
    ),
    (
        "MONITOR_ONLY|No such command|UNKNOWN_COMMAND|USAGE",
        "HOST_TOO_OLD",
        "routedeck on {name} is too old to be reached from another host.",
        f"Upgrade it there to {VERSION} or later.",
    ),
)


def start_ssh(
    host: HostSettings, start: Start, env: Mapping[str, str]
) -> "subprocess.Popen[bytes]":
    """Start `routedeck link` there. Unless it gets the terminal, nothing can ask the user."""
    options = ["RemoteCommand=none", "ClearAllForwardings=yes", f"ConnectTimeout={CONNECT_SECONDS}"]
    flags = (
        ["-tt", "-e", "none", "-oLogLevel=ERROR"] if start.terminal else ["-T", "-oBatchMode=yes"]
    )
    argv = ["ssh", *flags, *(f"-o{option}" for option in options), "--", host.ssh]
    try:
        return subprocess.Popen(
            [*argv, _far_command(host, start)],
            bufsize=0,
            # A jump host ignores BatchMode, but cannot ask without a terminal or a helper.
            env=env if start.terminal else {**env, "SSH_ASKPASS_REQUIRE": "never"},
            start_new_session=not start.terminal,
            stdin=None if start.terminal else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except FileNotFoundError:
        raise Problem("NO_SSH", "There is no `ssh` on PATH.", "Install OpenSSH's client.") from None
    except OSError as error:
        hint = "Give a long prompt as -, on standard input." if start.words else None
        raise Problem("NO_SSH", f"Cannot start ssh: {error.strerror}.", hint) from None


def _far_command(host: HostSettings, start: Start) -> str:
    try:
        argument = base64.urlsafe_b64encode(msgspec.json.encode(start)).decode()
    except UnicodeEncodeError:
        raise BadInput("INVALID_INPUT", "An argument or a path is not UTF-8 text.") from None
    script = _FIND_AND_RUN
    if host.program:
        script = f'exec "{re.sub("^~/", "$HOME/", host.program)}" "$@"'
    return f"sh -c '{script}' routedeck link {argument}"


def read_start(words: Sequence[str]) -> Start:
    """Read the arguments of `routedeck link`."""
    try:
        (argument,) = words
        return msgspec.json.decode(base64.urlsafe_b64decode(argument), type=Start)
    except (ValueError, RecursionError):
        message = "`link` is run by routedeck on another host."
        raise BadInput("USAGE", message, "`routedeck hosts --help` says more.") from None


def portable_folder(folder: Path, env: Mapping[str, str]) -> str:
    """Return a folder as another host would name it: from ~, if it is in the user's home."""
    home = os.path.realpath(env.get("HOME") or "/nonexistent")
    name = str("~" / folder.relative_to(home) if folder.is_relative_to(home) else folder)
    return name.encode(errors="replace").decode()


def read_hello(name: str, line: bytes) -> Hello:
    try:
        hello = msgspec.json.decode(line, type=Hello)
    except (ValueError, RecursionError):
        raise not_understood(name) from None
    version = terminal_safe(hello.version[:40], one_line=True)
    if hello.protocol != PROTOCOL:
        older = f"on {name}" if hello.protocol < PROTOCOL else "on this machine"
        message = f"routedeck {version} on {name} cannot work with {VERSION} here."
        raise Problem("HOST_VERSION", message, f"Upgrade routedeck {older}.")
    return msgspec.structs.replace(hello, version=version)


def not_understood(name: str) -> Problem:
    hint = "Install the same version of routedeck on both hosts."
    return Problem("HOST_PROTOCOL", f"{name} sent something too large or not understood.", hint)


def why_not_started(name: str, host: HostSettings, status: int | None, printed: bytes) -> Problem:
    """Explain a session that gave no greeting. `status` is None if it is still silent."""
    text = terminal_safe(printed[-4000:].decode(errors="replace"))
    destination = shlex.quote(host.ssh)
    names = {"name": name, "destination": destination, "ssh": f"ssh {destination}"}
    for pattern, reason, message, hint in _CAUSES:
        if re.search(pattern, text):
            return Problem(reason, message.format_map(names), hint.format_map(names))
    said = " ".join(text.strip().rpartition("\n")[2].split())[:300]
    try_it = f"Check that `ssh {destination} true` ends at once, without a question."
    if status is None:
        message = f"{name} did not answer within {CONNECT_SECONDS} s. {said}"
        return Problem("HOST_SILENT", message.strip(), try_it)
    if status == SSH_FAILED:
        return Problem("HOST_UNREACHABLE", f"{name} cannot be reached. {said}".strip(), try_it)
    if status == _NOT_FOUND:
        hint = f"Install it there, or give its path as `program` under [hosts.{name}]."
        return Problem(
            "HOST_NO_ROUTEDECK", f"routedeck was not found on {name}.", edit_config(hint)
        )
    message = f"routedeck did not start on {name} (status {status}). {said}"
    return Problem("HOST_FAILED", message.strip(), f"Run `routedeck doctor` on {name}.")
