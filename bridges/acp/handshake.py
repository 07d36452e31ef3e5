"""Opens or resumes a session and selects its mode, model and effort."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from acp import PROTOCOL_VERSION, RequestError, schema

from routedeck.bridges.acp.errors import ErrorMapper, error_text
from routedeck.bridges.acp.launch import Launch, filled
from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import edit_config
from routedeck.core.model.backend import SessionSpec
from routedeck.core.text.terminal_safe import terminal_safe

Request = Callable[[str, dict[str, Any]], Awaitable[Any]]

_CATEGORIES = {"mode": "mode", "model": "model", "effort": "thought_level"}
_CHOICES_NAMED = 12


@dataclass(frozen=True)
class Handshake:
    request: Request
    spec: SessionSpec
    launch: Launch
    errors: ErrorMapper

    async def run(self) -> str:
        """Opens the session, ready for its first prompt, and returns its id."""
        hello = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}}
        agent = schema.InitializeResponse.model_validate(await self.request("initialize", hello))
        if agent.protocol_version != PROTOCOL_VERSION:
            raise self.errors.failed(
                f"speaks version {agent.protocol_version} of ACP, not {PROTOCOL_VERSION}"
            )
        if resume := self.spec.resume:
            abilities = agent.agent_capabilities or schema.AgentCapabilities()
            reopen = self._fork if resume.fork else self._resume
            session, state = await reopen(self.errors.session_id(resume), abilities)
        else:
            state = await self.request("session/new", self._place())
            session = schema.NewSessionResponse.model_validate(state).session_id
        if self.launch.settings.fork_request:
            self.launch.record.write_bytes(bytes(self.launch.cwd))
        # The order matters: a mode can change the model, and a model can change the efforts.
        wanted = {
            "mode": self.launch.mode.session_mode,
            "model": None if self.launch.settings.model_args else self.spec.model,
            "effort": self.spec.effort,
        }
        for what, value in wanted.items():
            if value is not None:
                state = await self._select(session, state, what, value)
        return session

    def _place(self) -> dict[str, Any]:
        # An agent may pass on a PYTHONPATH that names the working folder.
        env = [{"name": "PYTHONPATH", "value": ""}]
        servers = [
            {"name": name, "command": program, "args": args, "env": env}
            for name, (program, *args) in self.launch.servers.items()
        ]
        place = {"cwd": str(self.launch.cwd), "mcpServers": servers}
        return place | ({"_meta": meta} if (meta := self.launch.mode.session_meta) else {})

    async def _resume(self, session: str, abilities: schema.AgentCapabilities) -> tuple[str, Any]:
        if abilities.session_capabilities and abilities.session_capabilities.resume:
            method = "session/resume"
        elif abilities.load_session:
            method = "session/load"
        else:
            raise self.errors.session_lost("it does not keep sessions")
        return session, await self._reopen(method, {"sessionId": session, **self._place()})

    async def _fork(self, session: str, abilities: schema.AgentCapabilities) -> tuple[str, Any]:
        launch = self.launch
        if (own := launch.settings.fork_request) and launch.record.exists():
            source = os.fsdecode(launch.record.read_bytes())
            values = {"session": session, "source_cwd": source, "cwd": str(launch.cwd)}
            params = dict(zip(own.params, filled([*own.params.values()], values), strict=True))
            reply = await self._reopen(own.method, params)
            if not isinstance(reply, dict) or not isinstance(copy := reply.get(own.id_key), str):
                raise self.errors.session_lost("it named no copy of it")
            return await self._resume(copy, abilities)
        if abilities.session_capabilities and abilities.session_capabilities.fork:
            state = await self._reopen("session/fork", {"sessionId": session, **self._place()})
            return schema.ForkSessionResponse.model_validate(state).session_id, state
        raise self.errors.cannot_fork()

    async def _reopen(self, method: str, params: dict[str, Any]) -> Any:
        try:
            return await self.request(method, params)
        except RequestError as error:
            # A login or rate-limit error does not mean that the session is lost.
            if self.errors.reported(error).reason != "BACKEND_ERROR":
                raise
            raise self.errors.session_lost(error_text(error)) from error

    async def _select(self, session: str, state: Any, what: str, value: str) -> Any:
        option = _option(state, what)
        offered = _choices(option) if option else []
        # DSH offers `["provider","model"]`. Accept the model's name alone if it is unambiguous.
        if len(pairs := [choice for choice in offered if choice.endswith(f',"{value}"]')]) == 1:
            value = pairs[0]
        if option is None or value not in offered:
            raise self._not_offered(what, value, offered)
        if option.current_value == value:
            return state
        change = {"sessionId": session, "configId": option.id, "value": value}
        state = await self.request("session/set_config_option", change)
        if (after := _option(state, what)) is None or after.current_value != value:
            raise self.errors.failed(f"did not switch to the {what} {value}")
        return state

    def _not_offered(self, what: str, value: str, offered: list[str]) -> Problem:
        program = self.errors.program
        if not offered:
            return Problem(
                "UNSUPPORTED_OPTION",
                f"{program} offers no choice of {what} here, so it cannot use {value}.",
                f"Leave the {what} out, or choose another route.",
            )
        if more := max(len(offered) - _CHOICES_NAMED, 0):
            offered = get_close_matches(value, offered, _CHOICES_NAMED, cutoff=0)
        names = terminal_safe(", ".join(offered), one_line=True) + (
            f" and {more} more" if more else ""
        )
        return Problem(
            "MODEL_NOT_FOUND" if what == "model" else "UNSUPPORTED_OPTION",
            f"{program} does not offer the {what} {value}, only {names}.",
            edit_config(f"Name one of those as the {what} in config.toml."),
        )


def _option(state: Any, what: str) -> schema.SessionConfigOptionSelect | None:
    for option in schema.LoadSessionResponse.model_validate(state or {}).config_options or ():
        if option.type == "select" and (option.category or option.id) == _CATEGORIES[what]:
            return option
    return None


def _choices(option: schema.SessionConfigOptionSelect) -> list[str]:
    values = []
    for entry in option.options:
        group = entry.options if isinstance(entry, schema.SessionConfigSelectGroup) else [entry]
        values += [choice.value for choice in group]
    return values
