"""The shell and Python examples run in the order of reading, against the scripted model server."""

import json
import re
import secrets
import subprocess
import sys

from tests.core.plans.specs import plan, stage
from tests.kit.manual import example, examples
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import verdict
from tests.manual import reader

IN_SHORT = example("README", "sh", "routedeck delegate")
FIRST_STEPS = [
    *(example("guides/getting-started", "sh", word) for word in ("doctor", "send", "logs")),
    *(example("guides/changes", "sh", words) for words in ("Round totals", "apply rounding")),
]
FILES = [example("guides/scripting", "yaml"), example("guides/plans", "yaml")]
GUIDES = [
    *examples("guides/scripting", "sh"),
    *examples("guides/reviews", "sh"),
    *(
        example("guides/changes", "sh", words)
        for words in ("undo quantity", "routedeck land", "routedeck clean")
    ),
    *examples("guides/routing", "sh"),
    *examples("guides/plans", "sh"),
]
PYTHON = example("guides/scripting", "python")
RECORD = examples("guides/record", "sh")
PICTURE = example("guides/plans", "", "stages")
TIME = re.compile(r"[\d-]{10} [\d:]{8}")


def scripted(seen):
    """Each writer adds a file. The reviewer sends a change of the rounding back once."""
    prompt = seen.prompt
    if '"uncertainties"' in prompt:
        result = {"status": "complete", "summary": "None.", "findings": [], "uncertainties": []}
        return json.dumps(result)
    if '"onObjective"' in seen.said("user")[0]:
        of_run = "Its commits say" not in prompt
        if of_run and "Round totals" in prompt and len(seen.said("assistant")) == 0:
            return verdict("partial", findings=[{"severity": "major", "detail": "Half cents."}])
        return verdict("verified", verified=["It holds."] * 3)
    if "wading birds" in prompt:
        return json.dumps({"birds": ["heron", "stilt", "snipe"]})
    if "write" in seen.tools and not seen.results:
        name = "src/billing.py" if "negative" in prompt else f"change-{secrets.token_hex(4)}.py"
        return Reply(calls=[Call("write", {"path": name, "content": "# scripted\n"})])
    return "In cart.py."


def make_shop(sandbox):
    (sandbox.project / "page.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    reader.put_on_path(sandbox, "pytest", "echo a stand-in for the tests of a project")
    (sandbox.user / ".gitconfig").write_text("[user]\nname = a\nemail = a@b\n")
    commit = "git add .; git commit -m a"
    history = f"git init -b main; {commit}; git switch -c work; echo 1 > cart.py; {commit}"
    subprocess.run(["sh", "-ec", history], env=sandbox.env, cwd=sandbox.project, check=True)
    (sandbox.project / "cart.py").write_text("2\n")
    for block in FILES:
        reader.save(sandbox.project, block)


def script_of(chosen):
    return "".join(block.script for block in chosen)


def test_the_examples_run(sandbox, model_server):
    model_server.script = scripted
    sandbox.add_api("opus", model_server, "anthropic")
    sandbox.add_api("terra", model_server, "openai")
    make_shop(sandbox)

    # Both pages name their run `rounding`, and an id serves once.
    reader.run(sandbox, IN_SHORT.script.replace("rounding", "in-short") + script_of(FIRST_STEPS))
    reviews = {one["subject"]: one for one in sandbox.json("reviews")}
    for name, fate in (("in-short", "landed"), ("rounding", "applied")):
        assert [cycle["declared"] for cycle in reviews[name]["cycles"]] == ["partial", "verified"]
        assert (reviews[name]["independent"], sandbox.row(name).fate) == (True, fate)
    review = reviews["rounding"]
    assert f"→ routedeck show {review['final_subject']}" in sandbox.run("show", "rounding").out

    reader.run(sandbox, script_of(GUIDES))
    assert (sandbox.project / "summary.txt").read_text() == "In cart.py.\n"
    assert sandbox.row("audit").outcome == "achieved"

    argv = [sys.executable, "-c", PYTHON.text]
    printed = subprocess.check_output(argv, env=sandbox.env, cwd=sandbox.project, text=True)
    assert printed == "COMPLETED In cart.py.\nVERIFIED\n"

    script = script_of(RECORD).replace("rev-3f2a91", review["id"])
    printed = reader.run(
        sandbox, script.replace("d775551c4bac303d", sandbox.json("verify")["head"])
    )
    for found in ("Refuse a negative", "Which fields hold personal data?", "and the noted head"):
        assert found in printed
    assert "Half cents." in (sandbox.project / "rounding.md").read_text()
    assert sandbox.row("rounding").forgotten


def test_a_plan_looks_as_its_picture(sandbox):
    def with_report(*stages):
        return [*stages, stage("report", *(one["name"] for one in stages))]

    stock = stage("stock", detail="Can two buyers reserve one item?")
    sandbox.add_stand_in("atlas", "north", "--script=DO:wait never")
    first = [stage(name, detail="DO:say Sound.") for name in ("sign-in", "totals")]
    versions = {
        "first.json": plan(*with_report(*first), pattern="parallel-workers"),
        "second.json": {"stages": with_report(*first, stock)},
    }
    for name, document in versions.items():
        (sandbox.project / name).write_text(json.dumps(document))
    sandbox.limit(max_concurrent=1)
    sandbox.run("plan", "create", "first.json", "--id", "shop-audit")
    sandbox.run("plan", "adapt", "shop-audit", "second.json", "--reason", "stock.py was left out.")
    sandbox.run("plan", "run", "shop-audit", "--background")
    sandbox.until_state("shop-audit-3", "RUNNING")
    shown = sandbox.run("show", "shop-audit").out
    assert TIME.sub("", PICTURE.text) in TIME.sub("", shown)
