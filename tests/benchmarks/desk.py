"""Brings about what a command or a tool is to act on, with a real engine and a scripted model."""

import contextlib
import itertools
import json
import secrets
import shutil
import subprocess
import threading
import time

import pexpect

from routedeck.core.model import requests
from routedeck.core.plans.prompts import planning_prompt
from tests.benchmarks.history import SURVEYED
from tests.core.journal.asking import done, job
from tests.core.plans.specs import plan, stage
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import ROUTEDECK, eventually, verdict

PLAN = plan(stage("survey"), stage("report", "survey"))
ATTEST = "attest birch --by Maintainers --basis Tested. --domain"
TASKS = [{"id": name, "prompt": f"Survey {name}."} for name in ("api", "jobs")]
_NEVER = threading.Event()
_NUMBERS = itertools.count()


def furnish(sandbox, server):
    sandbox.add_api("atlas", server, "north")
    sandbox.add_api("birch", server, "south")
    sandbox.add_stand_in("cedar", "east", pools=())
    # Its "own interface" is the stand-in itself, which leaves at the end of its input.
    sandbox.config["backends"]["cedar"]["modes"]["readonly"]["attach_args"] = [
        "--session={session}"
    ]
    sandbox.save()
    edits = "s/^reason:.*/reason: More./; s/needs work/needs more work/"
    sandbox.env["EDITOR"] = f"{shutil.which('sed')} -i '{edits}'"
    person = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
    for words in (["init"], [*person, "commit", "--allow-empty", "-m", "Begin"]):
        subprocess.run(["git", *words, "-q"], cwd=sandbox.project, env=sandbox.env, check=True)


def script(conversation):
    prompt = conversation.prompt
    if prompt.startswith("Review the work"):
        if "Unclear." in prompt:
            return verdict("needs-clarification", clarifications=["Which total?"])
        return "No verdict." if "Doubtful" in prompt else verdict("verified")
    if prompt.startswith(planning_prompt("").partition("\n")[0]):
        return json.dumps(PLAN)
    if prompt.startswith("Write") and not conversation.results:
        note = {"path": f"{secrets.token_hex(4)}.txt", "content": "Round up.\n"}
        return Reply(calls=[Call("write", note)])
    if prompt.startswith("Survey"):
        return SURVEYED
    held = _NEVER if "Hang." in prompt else None
    return Reply("Done.", token_limit="at length" in prompt, gate=held)


class Desk(contextlib.ExitStack):
    """Each method with a name in capitals makes one thing, and gives the word that names it."""

    def __init__(self, sandbox):
        super().__init__()
        self._sandbox, self._ask = sandbox, sandbox.context().client.request

    def fill_in(self, word):
        is_blank = isinstance(word, str) and word.isupper() and hasattr(self, word.lower())
        return getattr(self, word.lower())() if is_blank else word

    def seconds_at_terminal(self, words, typed="y\n"):
        began = time.perf_counter()
        with pexpect.spawn(ROUTEDECK, words, env=self._sandbox.env) as command:
            command.delaybeforesend = command.ptyproc.delayafterclose = 0
            command.send(typed)
            printed = command.read()
            assert command.wait() == 0, printed
            return time.perf_counter() - began

    def new_id(self):
        return f"new-{next(_NUMBERS)}"

    def run(self, prompt="Go.", route="atlas", permission="readonly", **fields):
        request = job(self._sandbox, self.new_id(), prompt, route, permission, **fields)
        return done(self._sandbox, request).id

    def agent_run(self):
        return self.run(route="cedar")

    def planned_run(self):
        return self._start("Go.", plan_only=True)

    def working_run(self):
        name = self._start("Hang.")
        self._sandbox.until_state(name, "RUNNING")
        return name

    def writer(self):
        return self.run("Write.", permission="edit")

    def worktree_run(self):
        return self.run("Write.", permission="edit", worktree=True)

    def cut_off_writer(self):
        return self.run("Write at length.", permission="edit")

    def request(self):
        name, waiting = self._start("Write.", "ask"), self._sandbox.context().views.requests
        self.callback(self._ask, requests.Wait(id=name))
        return eventually(lambda: [row.id for row in waiting() if row.requested_by == name])[0]

    def asking_review(self):
        return done(self._sandbox, requests.StartReview(subject=self.run("Unclear."))).id

    def attested_route(self):
        self.seconds_at_terminal(ATTEST.split())
        return "birch"

    def plan(self, spec=PLAN):
        return self._ask(requests.CreatePlan(spec=spec))["id"]

    def stuck_plan(self):
        name = self.plan(plan(stage("survey", detail="Doubtful.", review=True)))
        return done(self._sandbox, requests.RunPlan(id=name, cwd=str(self._sandbox.project))).id

    def plan_file(self):
        return self._file(PLAN)

    def changes_file(self):
        return self._file({"analysis": "The shop needs more work."})

    def batch_file(self):
        return self._file({"tasks": TASKS})

    def _start(self, prompt, permission="readonly", **fields):
        request = job(self._sandbox, self.new_id(), prompt, "atlas", permission, **fields)
        return self._ask(request)["id"]

    def _file(self, document):
        file = self._sandbox.folder / "document.json"
        file.write_text(json.dumps(document))
        return str(file)
