"""What the kit modules of the real ACP agents have in common."""

import json
import os
import shutil

from tests.kit.real import installed


def put(folder, files):
    """Writes files, given as text or as JSON values."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def environment(home, *programs):
    folders = [str(installed(program) / "bin") for program in programs]
    return {"HOME": str(home), "PATH": os.pathsep.join([*folders, os.defpath])}


def add_agent(sandbox, name, backend, env, **route):
    program, *arguments = backend["command"]
    command = [shutil.which(program, path=env["PATH"]), *arguments]
    sandbox.add_route(name, backend | {"command": command, "env": env}, **route)
