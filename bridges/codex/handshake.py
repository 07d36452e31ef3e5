"""Starts, resumes or forks a thread, and checks that it has the requested settings."""

import asyncio

from routedeck.bridges.codex.connection import Connection, Rejected
from routedeck.bridges.codex.errors import ErrorMapper
from routedeck.bridges.codex.host_tools import ASKING, RUN_TOOL, offered
from routedeck.bridges.codex.launch import Launch, switched_off
from routedeck.bridges.codex.schemas import strict_schema
from routedeck.bridges.codex.usage import UsageMeter
from routedeck.bridges.common.json_lines import Message
from routedeck.bridges.common.schemas import schema_instructions
from routedeck.bridges.tools.instructions import project_instructions
from routedeck.core import VERSION
from routedeck.core.changes.guidelines import INSTRUCTION_NAMES
from routedeck.core.model.backend import ResumeSpec, SessionSpec
from routedeck.core.text.terminal_safe import encodable

_HELLO = {
    "clientInfo": {"name": "routedeck", "version": VERSION},
    "capabilities": {
        "experimentalApi": True,
        "optOutNotificationMethods": ["item/commandExecution/outputDelta", "turn/diff/updated"],
    },
}
_HOW_TO_RUN = (
    "Commands of your own shell can only read. To run one that writes or needs the network, call "
    f"{RUN_TOOL} instead of escalating. Edit files with apply_patch."
)


class Handshake:
    def __init__(
        self, connection: Connection, spec: SessionSpec, launch: Launch, errors: ErrorMapper
    ) -> None:
        self._connection = connection
        self._request = connection.request
        self._spec = spec
        self._launch = launch
        self._errors = errors
        self.config: Message = {}
        """The effective settings, available after `run`."""

    async def run(self, meter: UsageMeter) -> str:
        """Opens the thread, and returns its id."""
        await self._request("initialize", _HELLO)
        await self._connection.notify("initialized")
        login = await self._login()
        config = (await self._request("config/read", {"cwd": str(self._spec.cwd)}))["config"]
        self.config = config
        if self._launch.profile and self._spec.tools is None:
            await self._try_sandbox()
        settings = await asyncio.to_thread(self._settings, config)
        if self._spec.resume:
            opened = await self._continue(self._spec.resume, settings)
        else:
            # Pass no `cwd`: given a writable one, Codex marks it trusted in the user's config.
            tools = offered(self._spec)
            opened = await self._request("thread/start", settings | {"dynamicTools": tools})
            meter.start_at_zero(opened["thread"]["id"])
        self._check_permission(opened)
        await self._check_model(opened["model"])
        meter.subscription = login == "chatgpt"
        if login == "apiKey" and self._at_list_prices(opened, config):
            meter.billed_model = opened["model"]
        return encodable(opened["thread"]["id"])

    async def _login(self) -> str | None:
        """The kind of OpenAI login in use, if the provider takes one."""
        state = await self._request("account/read", {})
        if not state["requiresOpenaiAuth"]:
            return None
        if not state["account"]:
            raise self._errors.not_logged_in("it has no stored login")
        return str(state["account"]["type"])

    async def _try_sandbox(self) -> None:
        # With a broken sandbox every command fails, but Codex tells only the model.
        trial = {"command": ["/bin/sh", "-c", ":"], "permissionProfile": self._launch.profile}
        try:
            outcome = await self._request("command/exec", trial)
        except Rejected as error:
            raise self._errors.no_sandbox(str(error)) from error
        if outcome["exitCode"]:
            raise self._errors.no_sandbox(outcome["stderr"] or outcome["stdout"])

    def _settings(self, config: Message) -> Message:
        others = config.get("project_doc_fallback_filenames") or ()
        notes = [
            config.get("developer_instructions"),
            project_instructions(self._spec, ["AGENTS.override.md", *INSTRUCTION_NAMES, *others]),
            _HOW_TO_RUN if self._spec.permission in ASKING else None,
            None if strict_schema(self._spec.schema) else schema_instructions(self._spec),
        ]
        # A thread remembers the settings of its last turn, so the command line is not enough.
        settings: Message = {
            "model": self._spec.model,
            "approvalPolicy": self._launch.approval_policy,
            "approvalsReviewer": "user",
            "developerInstructions": encodable("\n\n".join(filter(None, notes))) or None,
            # Codex would load AGENTS.md again, but only in a project that it trusts.
            "config": {"project_doc_max_bytes": 0},
        }
        if not self._launch.profile:
            return settings | {"sandbox": "danger-full-access"}
        # An organisation's settings can name servers that are in neither config file.
        settings["config"]["mcp_servers"] = switched_off(config.get("mcp_servers") or ())
        return settings | {"permissions": self._launch.profile}

    async def _continue(self, resume: ResumeSpec, settings: Message) -> Message:
        thread = {"threadId": self._errors.session_id(resume)}
        settings = settings | thread | {"cwd": str(self._spec.cwd), "excludeTurns": True}
        try:
            if resume.fork:
                newest = thread | {"limit": 1, "itemsView": "notLoaded"}
                for turn in (await self._request("thread/turns/list", newest))["data"]:
                    # A turn that another process still works on is listed as interrupted.
                    if turn["status"] in ("inProgress", "interrupted"):
                        settings["beforeTurnId"] = turn["id"]
            opened: Message = await self._request(
                "thread/fork" if resume.fork else "thread/resume", settings
            )
        except Rejected as error:
            raise self._errors.not_resumed(str(error)) from error
        return opened

    def _check_permission(self, opened: Message) -> None:
        """Refuses if Codex silently fell back to other settings, as it does if ours are banned."""
        sandbox = opened["sandbox"]
        if self._launch.profile:
            held = (
                (opened.get("activePermissionProfile") or {}).get("id") == self._launch.profile
                and (sandbox["type"], sandbox.get("networkAccess")) == ("readOnly", False)
                and opened["approvalPolicy"] == self._launch.approval_policy
                and opened["approvalsReviewer"] == "user"
            )
        else:
            held = sandbox["type"] == "dangerFullAccess"
        if not held:
            raise self._errors.not_enforced(self._spec.permission)

    async def _check_model(self, name: str) -> None:
        spec = self._spec
        if spec.model and name != spec.model:
            raise self._errors.model_not_found(f"it chose {name} in place of {spec.model}")
        if not (spec.effort or spec.images):
            return
        # For a model that it does not list, Codex leaves both checks to the provider.
        for model in (await self._request("model/list", {"includeHidden": True}))["data"]:
            if model["model"] != name:
                continue
            efforts = [entry["reasoningEffort"] for entry in model["supportedReasoningEfforts"]]
            if spec.effort and spec.effort not in efforts:
                hint = f"It offers {', '.join(efforts) or 'none'}."
                raise self._errors.unsupported(f"has no effort {spec.effort} with {name}", hint)
            if spec.images and "image" not in model["inputModalities"]:
                raise self._errors.unsupported(f"does not support images with {name}")

    def _at_list_prices(self, opened: Message, config: Message) -> bool:
        elsewhere = config.get("openai_base_url") or self._launch.env.get("OPENAI_BASE_URL")
        ordinary = opened.get("serviceTier") in (None, "default")
        return opened["modelProvider"] == "openai" and ordinary and not elsewhere
