"""Writes a small journal with every kind of record, through a real engine, as SQL text.

`uv run python -m tests.core.journal.sample FILE`. A released format's file is never written again:
later versions must open it as it is.
"""

import contextlib
import sqlite3
import sys
import tempfile
from pathlib import Path

from routedeck.core.journal.reader import FORMAT
from routedeck.core.model import requests
from tests.core.journal.asking import done, job
from tests.core.plans.specs import plan, stage
from tests.kit.attesting import STATEMENT, at_terminal
from tests.kit.model_server import Call, ModelServer, Reply
from tests.kit.sandbox import Sandbox, batch_result, eventually, verdict

SAMPLE = Path(__file__).with_name("format-1.sql")


def script(conversation):
    if conversation.model == "judge":
        again = len(conversation.said("user")) > 1
        findings = [] if again else [{"severity": "major", "detail": "It rounds down."}]
        return verdict("verified" if again else "failed", findings=findings)
    if "Survey" in conversation.prompt:
        return batch_result()
    if "Note" in conversation.prompt and not conversation.results:
        return Reply(calls=[Call("write", {"path": "note.txt", "content": "Round up.\n"})])
    return Reply("Use round(total, 2). 四舍五入", token_limit="Note" in conversation.prompt)


def work(sandbox):
    client = sandbox.context().client
    assert at_terminal(sandbox, "attest", "author", *STATEMENT)[0] == 0
    done(sandbox, job(sandbox, "fix", "Round the total.", "author", intent="rounding"))
    done(sandbox, requests.StartReview(subject="fix", id="rev"))
    client.request(job(sandbox, "note", "Note it.", "author", "ask"))
    (asked,) = eventually(sandbox.context().views.requests)
    client.request(requests.Answer(id=asked.id, allow=False))
    client.request(requests.Wait(id="note"))
    tasks = (requests.BatchItem(id="a", prompt="Survey it."),)
    done(sandbox, requests.StartBatch(id="scan", cwd=str(sandbox.project), tasks=tasks))
    client.request(requests.CreatePlan(id="plan", spec=plan(stage("look"))))
    done(sandbox, requests.RunPlan(id="plan", cwd=str(sandbox.project)))
    done(sandbox, job(sandbox, "gone", "Private."))
    client.request(requests.Forget(id="gone"))


def main(file):
    with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
        sandbox = Sandbox(Path(folder))
        # The folder is in the chain, so it must be one that says nothing of this machine.
        sandbox.project = Path("/srv")
        sandbox.add_api("author", server, "north", price={"input": 3, "output": 15})
        sandbox.add_api("judge", server, "south")
        server.script = script
        with contextlib.closing(sandbox):
            work(sandbox)
        with contextlib.closing(sqlite3.connect(sandbox.home / "journal.db")) as database:
            database.execute("DELETE FROM engine")
            database.commit()
            lines = [*database.iterdump(), f"PRAGMA user_version = {FORMAT};"]
    Path(file).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
