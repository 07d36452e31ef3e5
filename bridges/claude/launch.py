"""Claude Code's command line and environment."""

import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from routedeck.bridges.claude import project
from routedeck.bridges.claude.errors import ErrorMapper
from routedeck.bridges.claude.modes import Mode, mode_for
from routedeck.bridges.common.launch import echo_command, refuse_unsupported
from routedeck.bridges.common.shells import write_exports
from routedeck.bridges.tools.folder_access import FolderAccess
from routedeck.bridges.tools.instructions import project_instructions
from routedeck.core.config.backend_settings import ClaudeSettings
from routedeck.core.model.backend import AttachCommand, ResumeSpec, SessionHost, SessionSpec
from routedeck.core.model.echo_tool import TOOL_NAME

_INSTRUCTION_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
_STREAMING = (
    *("--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"),
    *("--include-partial-messages", "--permission-prompt-tool=stdio"),
)
# Name prefixes. These variables describe a surrounding session: inherited, they would hide the
# login, leave no transcript to resume, or repeat an interrupted turn.
_NOT_INHERITED = (
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_EFFORT", "CLAUDE_PROJECT_DIR", "CLAUDE_ENV_FILE"),
    *("CLAUDE_AGENT_SDK_", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_EXECPATH"),
    *("CLAUDE_CODE_CHILD_", "CLAUDE_CODE_SESSION_", "CLAUDE_CODE_MESSAGING_"),
    *("CLAUDE_CODE_STARTER_", "CLAUDE_CODE_SSE_PORT", "CLAUDE_CODE_SIMPLE"),
    *("CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SKIP_PROMPT_HISTORY", "CLAUDE_CODE_RESUME_"),
)
_UNATTENDED_ENV = {
    # Otherwise a turn ends while its sub-agents and commands are still running.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    # Otherwise it may fall back to an older model than the one that was probed.
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
}


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str]
    mode: Mode
    session_id: str
    instructions: str
    """Appended to its system prompt."""


def plan_launch(
    settings: ClaudeSettings, spec: SessionSpec, host: SessionHost, errors: ErrorMapper
) -> Launch:
    refuse_unsupported(errors.program, settings, spec)
    mode = mode_for(spec)
    argv = [*_command(settings, spec, host, mode), *_STREAMING]
    session_id = str(uuid.uuid4())
    if spec.resume is None:
        argv.append(f"--session-id={session_id}")
    elif spec.resume.fork:
        earlier = _earlier(spec.resume, errors)
        argv += [f"--resume={earlier}", "--fork-session", f"--session-id={session_id}"]
    else:
        session_id = _earlier(spec.resume, errors)
        argv.append(f"--resume={session_id}")
    if spec.echo:
        program, *arguments = echo_command(spec.echo)
        servers = {"probe": {"command": program, "args": arguments, "alwaysLoad": True}}
        argv.append(f"--mcp-config={json.dumps({'mcpServers': servers})}")
        argv.append(f"--allowedTools=mcp__probe__{TOOL_NAME}")
    if spec.schema is not None:
        argv.append(f"--json-schema={_schema(spec.schema, errors)}")
    env = _environment(settings, spec, host) | _UNATTENDED_ENV
    # It loads them only together with the project's settings.
    notes = mode.restricted and project_instructions(spec, _INSTRUCTION_NAMES)
    instructions = "\n\n".join(text for text in (spec.persona, notes) if text)
    return Launch(argv, env, mode, session_id, instructions)


def attach_command(
    settings: ClaudeSettings, spec: SessionSpec, host: SessionHost, errors: ErrorMapper
) -> AttachCommand:
    resume = f"--resume={_earlier(spec.resume, errors)}"
    argv = [*_command(settings, spec, host, mode_for(spec)), resume]
    return AttachCommand(argv, _environment(settings, spec, host))


def _command(
    settings: ClaudeSettings, spec: SessionSpec, host: SessionHost, mode: Mode
) -> list[str]:
    # Another session's message would start a turn in this one.
    given = mode.settings | {"crossSessionInbound": "refuse"}
    chosen = {"model": spec.model, "effort": spec.effort}
    denied = project.deny_rules(FolderAccess(spec, host)) if mode.restricted else ()
    return [
        *settings.command,
        *mode.args,
        # Passed separately from our settings, where a rule starting with ! would lift ours.
        *(f"--disallowedTools={rule}" for rule in denied),
        f"--settings={json.dumps(given)}",
        *(f"--{flag}={value}" for flag, value in chosen.items() if value),
    ]


def _environment(settings: ClaudeSettings, spec: SessionSpec, host: SessionHost) -> dict[str, str]:
    env = {name: value for name, value in spec.env.items() if not name.startswith(_NOT_INHERITED)}
    if spec.effort:
        env.pop("CLAUDE_CODE_EFFORT_LEVEL", None)  # it overrides the flag
    if spec.checkout:
        env["CLAUDE_ENV_FILE"] = str(write_exports(host.folder, env | settings.env))
    return env | settings.env


def _earlier(resume: ResumeSpec | None, errors: ErrorMapper) -> str:
    try:
        # Claude Code treats anything but a UUID as a name to search for.
        return str(uuid.UUID((resume and resume.session_id) or ""))
    except ValueError:
        raise errors.session_lost("its id was not recorded") from None


def _schema(schema: Mapping[str, Any], errors: ErrorMapper) -> str:
    # The answer arrives as a tool's arguments, which must be an object.
    if schema.get("type") != "object":
        raise errors.unsupported('takes only a schema whose "type" is "object"')
    # Its validator rejects a `$schema` of any draft but draft 7.
    return json.dumps({key: value for key, value in schema.items() if key != "$schema"})
