"""Types prompts into a program's terminal, and reads its output as the answers."""

import asyncio
import re
import sys
from collections.abc import Callable, Iterator

from routedeck.bridges.common.errors import ProgramErrors, clause
from routedeck.bridges.common.json_lines import JsonLines
from routedeck.bridges.common.launch import refuse_unsupported
from routedeck.core.base.errors import BadInput, Problem, Refusal
from routedeck.core.base.fixes import edit_config
from routedeck.core.base.processes import ChildProcess, not_started
from routedeck.core.config.backend_settings import PtySettings
from routedeck.core.model.backend import (
    Diagnostic,
    Emit,
    Session,
    SessionHost,
    SessionSpec,
    StopReason,
    TextDelta,
    UsageReport,
)
from routedeck.core.model.usage import Usage
from routedeck.core.text.terminal_safe import encodable

# Neither the request's PYTHON variables nor its folder may change what the relay loads.
_RELAY = (sys.executable, "-E", "-P", "-m", "routedeck.bridges.pty.relay")
_KEYS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_GRACE_SECONDS = 2.0
_PLACEHOLDER = re.compile(r"\{(model|effort)\}")
_TAIL_CHARACTERS = 2000
_CUT_SHORT = (
    "The last answer may have been cut short; raise `quiet_seconds` if so. "
    "After what looked like its prompt, the program printed"
)


class PtyBackend:
    def __init__(self, settings: PtySettings) -> None:
        self._settings = settings

    async def open(self, spec: SessionSpec, host: SessionHost) -> Session:
        settings = self._settings
        errors = ProgramErrors(settings.command[0], settings.login_hint)
        refuse_unsupported(errors.program, settings, spec)
        _refuse_unsupported_use(spec, errors)
        command = command_for(settings, spec.model, spec.effort)
        argv = [*_RELAY, settings.prompt, str(settings.quiet_seconds), *command]
        # A plain terminal keeps most programs from colours, pagers and redrawing.
        env = {**spec.env, "TERM": "dumb", "NO_COLOR": "1", "PAGER": "cat", **settings.env}
        for size in "COLUMNS", "LINES":
            env.pop(size, None)
        session = PtySession(await host.start(argv, cwd=spec.cwd, env=env), settings, errors)
        try:
            await session.await_first_prompt()
        except BaseException:
            await session.close()
            raise
        return session


def command_for(settings: PtySettings, model: str | None, effort: str | None) -> list[str]:
    command = settings.command
    given = {"model": model, "effort": effort}
    places = {name for word in command for name in _PLACEHOLDER.findall(word)}
    for name, value in given.items():
        if bool(value) != (name in places):
            why = f"has no place for the {name} {value}" if value else f"needs the {name}"
            raise Refusal(
                "UNSUPPORTED_OPTION",
                f"The command of {command[0]} {why}.",
                edit_config(
                    f"In config.toml, give both `{{{name}}}` in `command` and the route's "
                    f"`{name}`, or neither."
                ),
            )
    return [_PLACEHOLDER.sub(lambda found: given[found[1]] or "", word) for word in command]


def _refuse_unsupported_use(spec: SessionSpec, errors: ProgramErrors) -> None:
    if spec.resume and spec.resume.fork:
        raise errors.cannot_fork()
    if spec.resume:
        raise errors.session_lost("the process that held it has ended")
    if spec.echo:
        what = "takes only typed text, and cannot be given a tool"
        raise errors.unsupported(what, "Use a route on another kind of backend.")


class PtySession:
    id = None

    def __init__(self, child: ChildProcess, settings: PtySettings, errors: ProgramErrors) -> None:
        self._child = child
        self._settings = settings
        self._errors = errors
        self._relay = JsonLines(
            child, is_message=lambda _: True, on_noise=lambda _: None, on_oversize=lambda: None
        )
        self._waiting = self._interrupted = False
        self._printed = self._stuck_at = ""

    @property
    def alive(self) -> bool:
        return self._waiting and self._child.returncode is None

    async def await_first_prompt(self) -> None:
        seconds = self._settings.start_seconds
        try:
            async with asyncio.timeout(seconds):
                await self._until_prompt(lambda greeting: None, lambda note: None)
        except TimeoutError:
            raise Problem(
                "HANDSHAKE_TIMEOUT",
                f"{self._errors.program} showed no prompt within {seconds:g} s"
                f"{_quoting(self._printed + self._stuck_at)}.",
                edit_config(
                    "Make `prompt` in config.toml match the end of that, or raise `start_seconds`."
                ),
            ) from None

    async def turn(self, prompt: str, emit: Emit) -> StopReason:
        lines = _typable(prompt)
        if self._settings.lines == "join" and lines[1:]:
            emit(Diagnostic(f"The prompt's {len(lines)} lines were typed as one."))
            lines = [" ".join(lines)]
        emit(UsageReport(Usage(complete=False)))
        answer = _Answer()

        def on_text(text: str) -> None:
            for delta in answer.add(text):
                emit(delta)

        self._interrupted = False
        for line in lines:
            self._waiting, self._printed = False, ""
            try:
                await self._relay.send({"line": line})
            except ConnectionError:
                raise await self._exited() from None
            try:
                await self._until_prompt(on_text, emit)
            except Problem:
                if self._interrupted:  # Ctrl-C ended it, and `steer` will have the turn stopped.
                    await asyncio.sleep(2 * _GRACE_SECONDS)
                raise
            if self._interrupted:
                emit(Diagnostic("It was sent Ctrl-C, to take a new message."))
                break
        return "completed"

    async def steer(self, text: str) -> bool:
        """Types Ctrl-C, which ends the turn and keeps the program's state. The steer comes next."""
        self._interrupted = True
        await self._relay.send({"interrupt": True})
        await asyncio.sleep(_GRACE_SECONDS)  # The turn's end cancels this.
        return False

    async def close(self) -> None:
        self._waiting = False
        await self._relay.close()

    async def _until_prompt(self, on_text: Callable[[str], None], emit: Emit) -> None:
        while message := await self._relay.receive():
            match message:
                case {"text": text}:
                    self._printed, self._stuck_at = (self._printed + text)[-_TAIL_CHARACTERS:], ""
                    on_text(text)
                case {"stuck": line}:
                    self._stuck_at = line
                case {"late": text}:
                    emit(Diagnostic(f"{_CUT_SHORT}{_quoting(text)}."))
                case {"unstarted": why}:
                    raise not_started(self._errors.program, why)
                case {"waiting": True}:
                    self._waiting = True
                    return
        raise await self._exited()

    async def _exited(self) -> Problem:
        problem = await self._errors.exited(self._child)
        # On a terminal, its errors came with its output.
        message = f"{problem.message.removesuffix('.')}{_quoting(self._printed)}."
        return Problem(problem.reason, message, problem.advice)


class _Answer:
    """Strips the line breaks at the start and end of a streamed answer."""

    def __init__(self) -> None:
        self._breaks: int | None = None

    def add(self, text: str) -> Iterator[TextDelta]:
        if self._breaks is None:
            text = text.lstrip("\n")
        if body := text.rstrip("\n"):
            yield TextDelta("\n" * (self._breaks or 0) + body)
            self._breaks = 0
        if self._breaks is not None:
            self._breaks += len(text) - len(body)


def _typable(prompt: str) -> list[str]:
    # Expand tabs, which would trigger a line editor's completion.
    text = encodable(prompt).replace("\r\n", "\n").removesuffix("\n").expandtabs(4)
    if key := _KEYS.search(text):
        raise BadInput(
            "INVALID_PROMPT",
            f"The prompt holds U+{ord(key[0]):04X}, which a terminal would read as a key press.",
            "Remove its control characters.",
        )
    return text.split("\n")


def _quoting(printed: str) -> str:
    return f": {clause(printed, end=True)}" if printed.strip() else ""
