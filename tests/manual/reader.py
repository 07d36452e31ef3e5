"""Does with an example what its reader would."""

import re
import time

from tests.kit.sandbox import is_running
from tests.kit.terminal import Terminal

_QUESTIONS = re.compile(rb"y allow once|\[y/N\]")


def shell(sandbox, script, **options):
    argv = [sandbox.bin / "bash", "-euo", "pipefail", "-c", script]
    return Terminal(argv, **{"env": sandbox.env, "cwd": sandbox.project, **options})


def run(sandbox, script):
    """At a terminal, saying yes to each question. Returns all that was printed."""
    with shell(sandbox, script, size=(100, 60)) as terminal:
        answered = 0
        while is_running(terminal.pid):
            if len(_QUESTIONS.findall(terminal.raw)) > answered:
                terminal.type("y\r")
                answered += 1
            time.sleep(0.05)
        assert terminal.wait_for_exit() == 0, terminal.text
        return terminal.raw.decode()


def save(folder, block):
    """Under the name in its first line."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / block.text.partition("\n")[0].removeprefix("# ")).write_text(block.text)


def configure(sandbox, *texts):
    sandbox.home.mkdir(exist_ok=True)
    (sandbox.home / "config.toml").write_text("\n".join(texts))


def put_on_path(sandbox, name, command):
    (sandbox.bin / name).write_text(f"#!/bin/sh\n{command}\n")
    (sandbox.bin / name).chmod(0o755)
