from pathlib import Path

import pytest

from routedeck.core.model import requests
from routedeck.core.model.records.decisions import LandTerms
from routedeck.core.views.views import Views
from tests.core.changes.repos import LINES, Repo, write
from tests.core.engine.in_process import Rig
from tests.kit.sandbox import verdict


class Project(Rig):
    """The in-process engine on a real repository. Models answer at once."""

    def __init__(self, folder):
        super().__init__(folder, {"a": "anthropic", "b": "openai"})
        self.repo = repo = Repo(folder)
        self.git, self.log = repo.git, folder / "log"
        self.log.touch()
        self.project, self.env = repo.root, repo.env | {"LOG": str(self.log)}
        self.next_turns, self.declared = {}, "verified"
        """By thread, the files that each of its next turns writes."""
        self.on_asked = self._answer

    def _answer(self, asked):
        if asked.run.kind == "review":
            return asked.say(verdict(self.declared)).end()
        turns = self.next_turns.get(asked.run.thread_id)
        folder, files = Path(asked.run.folder), turns.pop(0) if turns else {}
        write(folder, files(folder) if callable(files) else files)
        return asked.say("Done.").end()

    async def change(self, name, *turns, worktree=True, review=False, **options):
        self.next_turns[name] = list(turns)
        terms = requests.ReviewTerms(cycles=1) if review else None
        accepted = await self.delegate(name, "edit", worktree=worktree, review=terms, **options)
        await self.request(requests.Wait(id=accepted["id"]))

    async def land(self, *ids, **terms):
        """Returns the ids that landed, and the reason for each other."""
        self.result = await self.request(requests.Land(terms=LandTerms(ids=ids, **terms)))
        assert not list(self.home.changes_folder("").glob("*.landing"))
        held = {run["id"]: run["reason"] for run in self.result["held_back"]}
        return [run["id"] for run in self.result["landed"]], held

    def hook(self, name, script, folder=".git/hooks"):
        write(self.project, {f"{folder}/{name}": f"#!/bin/sh\n{script}\n"})
        (self.project / folder / name).chmod(0o755)

    def subjects(self, branch="HEAD"):
        return self.git("log", "--format=%s", branch).splitlines()

    def status(self):
        return self.git("status", "--porcelain").splitlines()

    def row(self, name):
        return Views(self.home).find(name)

    def prompts(self, kind="delegate"):
        return [asked.prompt for asked in self.asked if asked.run.kind == kind]


@pytest.fixture
async def empty(tmp_path):
    async with Project(tmp_path) as project:
        yield project


@pytest.fixture
def project(empty):
    empty.repo.commit({"a": LINES, "b": "b\n", ".gitignore": "*.log\n"}, "Start")
    return empty
