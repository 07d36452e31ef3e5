"""What the kit modules of the real ACP agents have in common."""

import os
import shutil

from tests.kit.real import installed


def environment(home, *programs):
    folders = [str(installed(program) / "bin") for program in programs]
    return {"HOME": str(home), "PATH": os.pathsep.join([*folders, os.defpath])}


def add_agent(sandbox, name, backend, env, **route):
    program, *arguments = backend["command"]
    command = [shutil.which(program, path=env["PATH"]), *arguments]
    sandbox.add_route(name, backend | {"command": command, "env": env}, **route)
