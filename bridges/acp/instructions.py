"""Finds the project's instructions that an agent does not load itself."""

import asyncio

from routedeck.bridges.acp.launch import Launch
from routedeck.bridges.tools.instructions import project_instructions
from routedeck.core.model.backend import SessionHost, SessionSpec
from routedeck.core.text.free_text import texts_in
from routedeck.core.text.json_in_text import json_in


async def missing_instructions(launch: Launch, spec: SessionSpec, host: SessionHost) -> str:
    if spec.resume:
        return ""  # They are in the session's first prompt.
    mode = launch.mode
    text = await asyncio.to_thread(project_instructions, spec, loaded=mode.loads_instructions)
    if not (text and mode.inspect_args):
        return text
    argv = [launch.settings.command[0], *mode.inspect_args]
    child = await host.start(argv, cwd=launch.cwd, env=launch.env)
    try:
        child.stdin.close()
        report = json_in((await child.stdout.read()).decode(errors="replace"))
    finally:
        await child.end()
    return await asyncio.to_thread(project_instructions, spec, loaded=set(texts_in(report)))
