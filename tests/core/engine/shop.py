"""The in-process engine on a real repository, where checks run in a real shell."""

import os
import subprocess
from pathlib import Path

from routedeck.core.model import requests
from routedeck.core.model.records.decisions import Approval
from routedeck.core.views.views import Views
from tests.core.engine.in_process import Rig
from tests.kit.sandbox import until, verdict


class Shop(Rig):
    """Its one file, `price`, holds "old"."""

    def __init__(self, folder):
        super().__init__(folder, {"a": "anthropic", "b": "openai"})
        self.log = folder / "log"
        self.log.touch()
        self.env = {"PATH": os.defpath, "HOME": str(folder), "LOG": str(self.log)}
        (self.project / "price").write_text("old")
        script = "git init -q && git add . && git -c user.name=T -c user.email=t@t commit -qm first"
        subprocess.run(script, shell=True, cwd=self.project, env=self.env, check=True)

    def settings(self, **keys):
        self.configure(projects={str(self.project): keys})

    async def turn(self):
        await until(lambda: self.waiting, 20)
        return self.waiting[0]

    async def write(self, price):
        """The writer whose turn it is sets the price, and ends its turn."""
        Path((await self.turn()).run.folder, "price").write_text(price)
        return await self.answer()

    async def declare(self, declared):
        assert (await self.turn()).run.kind == "review"
        return await self.answer(verdict(declared))

    async def ended(self, name):
        await self.request(requests.Wait(id=name, timeout=20))
        return self.row(name)

    async def approval(self):
        await until(lambda: self.journal.unfinished(Approval), 20)
        (request,) = Views(self.home).requests()
        return request

    def row(self, name):
        return Views(self.home).find(name)

    @property
    def logged(self):
        return self.log.read_text().split()
