"""The in-process engine on a repository with a short history, and agents that act at once."""

import re
import subprocess
from pathlib import Path

from routedeck.core.model import requests
from routedeck.core.model.backend import UsageReport
from routedeck.core.model.usage import Usage
from routedeck.core.views.views import Views
from tests.core.engine.shop import Shop
from tests.kit.sandbox import verdict

CHECK = "sh check.sh {tests}"
_SCRIPT = 'echo ran >> "$LOG"; for test in "$@"; do sh "$test" || exit 1; done'


def shell(script, folder, env):
    done = subprocess.run(script, shell=True, cwd=folder, env=env, capture_output=True)
    assert done.returncode == 0, done
    return done.stdout.decode(errors="replace")


def commit(folder, env, message, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    identity = "-c user.name=T -c user.email=t@t"
    script = f"git add -A && git {identity} commit -qm '{message}' && git rev-parse HEAD"
    return shell(script, folder, env).strip()


def feature(name):
    """The files of a commit that adds `name`. Its content is the answer."""
    return {name: f"answer-{name}", f"tests/test_{name}.sh": f"grep -q answer-{name} {name}"}


def wanted(prompt):
    return re.search(r"Add (\w+)", prompt)[1]


def solve(name):
    return f"echo answer-{name} > {name}"


class Past(Shop):
    """`authors` gives each route's shell script for a feature, or the code of an outage."""

    def __init__(self, folder):
        super().__init__(folder)
        self.commit("Start", {"check.sh": _SCRIPT, ".gitignore": "build\nnode_modules\n"})
        self.authors = {"a": solve, "b": lambda name: f"echo wrong > {name}"}
        self.reviewer = lambda asked: "verified"
        self.on_asked = self._act

    def commit(self, message, files):
        return commit(self.project, self.env, message, files)

    def add(self, *names):
        return [self.commit(f"Add {name}", feature(name)) for name in names]

    async def start(self, traits=None, **terms):
        terms = terms if "resume" in terms else {"checks": (CHECK,), "reviewers": (), **terms}
        request = requests.StartTrial(cwd=str(self.project), **terms)
        return await self.request(request, **traits or {})

    async def trial(self, **terms):
        return await self.ended((await self.start(**terms))["id"])

    async def ended(self, name):
        await self.request(requests.Wait(id=name))
        return self.row(name)

    @property
    def views(self):
        return Views(self.home)

    @property
    def copies(self):
        return list(self.home.folder.glob("changes/*/worktree"))

    def _act(self, asked):
        if asked.run.kind == "review":
            asked.say(verdict(self.reviewer(asked))).end()
        elif script := self.authors[asked.run.route.id](wanted(asked.prompt)):
            if not script.isupper():
                shell(script, asked.spec.cwd, asked.spec.env)
                asked.emit(UsageReport(Usage(90, 10, cost_usd=0.25)))
                asked.say("Done.")
            asked.end(script if script.isupper() else "completed")


def solved(row):
    return {route.route: (route.solved, route.tasks) for route in row.routes}
