"""An operator who works on a plan."""

import re
import sys

from routedeck.core.model.requests import AdaptPlan, Answer, CreatePlan, RunPlan, Wait
from tests.kit.sandbox import eventually, verdict


class Desk:
    """Plans on two routes of the scripted server. `replies` says what a stage answers."""

    def __init__(self, sandbox, server):
        self.sandbox, self.replies, self.prompts, self.started = sandbox, {}, {}, []
        self.verdicts = []
        sandbox.add_api("one", server, "north")
        sandbox.add_api("two", server, "south")
        server.script = self._script

    def _script(self, conversation):
        prompt = conversation.prompt
        if prompt.startswith("Review the work"):
            reply = self.verdicts.pop(0) if self.verdicts else "verified"
            return verdict(reply, verified=["a", "b", "c"]) if isinstance(reply, str) else reply
        if prompt.startswith("Revise the work"):
            return "revised"
        is_repair = prompt.startswith("The work of other stages")
        name = "repair" if is_repair else re.search("and no other: (.*)", prompt)[1]
        if not conversation.results:
            self.started.append(name)
            self.prompts[name] = prompt
        reply = self.replies.get(name, f"result of {name}")
        return reply(conversation) if callable(reply) else reply

    def ask(self, request):
        return self.sandbox.context().client.request(request)

    def create(self, spec):
        self.name = self.ask(CreatePlan(spec=spec))["id"]
        return self

    def start(self, **terms):
        self.ask(RunPlan(id=self.name, cwd=str(self.sandbox.project), **terms))

    def wait(self):
        assert self.ask(Wait(id=self.name, timeout=60))["ended"]
        return self.states

    def run(self, **terms):
        self.start(**terms)
        return self.wait()

    def adapt(self, *stages, **changes):
        changes |= {"stages": list(stages)} if stages else {}
        self.ask(AdaptPlan(id=self.name, version=self.row.version, reason="So.", changes=changes))

    def answer(self, allow):
        (asked,) = eventually(self.requests)
        return self.ask(Answer(id=asked.id, allow=allow))

    def requests(self):
        return self.sandbox.context().views.requests()

    def until(self, **states):
        eventually(lambda: states.items() <= self.states.items())

    def stage(self, name):
        return next(stage for stage in self.row.progress if stage.name == name)

    @property
    def row(self):
        return self.sandbox.row(self.name)

    @property
    def states(self):
        return {stage.name: stage.state for stage in self.row.progress}


def editor(sandbox, *swaps):
    """One that replaces some text, and keeps what it was shown."""
    script = sandbox.folder / "editor.py"
    script.write_text(
        "import pathlib, sys\n"
        "file = pathlib.Path(sys.argv[1]); text = file.read_text()\n"
        "pathlib.Path('shown').write_text(text)\n"
        f"for old, new in {swaps!r}: text = text.replace(old, new)\n"
        "file.write_text(text)\n"
    )
    return {"EDITOR": f"{sys.executable} {script}"}
