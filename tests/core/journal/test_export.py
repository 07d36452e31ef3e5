"""An export holds the whole record, and what a model wrote never becomes markup."""

import json
import stat

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from routedeck.core.model import requests
from routedeck.tui.display.export_markdown import markdown
from tests.core.journal.asking import done, job
from tests.kit.harness_files import Journal
from tests.kit.sandbox import verdict

MARKUP = ["`", "```", "~~~", "\n", "\r", "\t", "    ", "# ", "- ", "<img src=x>", "![a](b)", "*"]
MARKUP += ["\x1b[2J", "\u2028", "|", "\\", "zq"]
texts = st.lists(st.sampled_from(MARKUP), max_size=12).map(lambda parts: "".join(parts) + "zq")


@given(texts, texts, texts)
def test_foreign_text_is_only_ever_code(name, said, key):
    run = {"id": name, "forgotten": False, "intent": said, "files": [said, name]}
    run |= {"structured_output": {key + "!": [{"a": said}]}}
    run |= {"transcript": [{"kind": "text", "text": said}]}
    stamp = {"at": 1, "by": "routedeck", "head": None, "metadata_only": False}
    document = "\n".join(markdown({"id": name, "exported": stamp, "runs": [run], "reviews": []}))
    blocks = MarkdownIt("commonmark").parse(document)
    tokens = [token for block in blocks for token in block.children or [block]]
    assert {token.type for token in tokens if "zq" in token.content} <= {"fence", "code_inline"}
    assert sum(token.content.count("zq") for token in tokens) == document.count("zq") > 6
    assert not {token.type for token in tokens} & {"html_inline", "html_block", "image"}
    assert sum(block.type == "heading_open" for block in blocks) == 2
    assert "\x1b" not in document


def test_a_thread_a_review_and_a_harness_run(sandbox, model_server):
    verdicts = iter([verdict("failed", summary="zq-summary"), verdict("verified")])
    model_server.script = lambda c: next(verdicts) if c.model == "judge" else ["zq-an", "swer"]
    sandbox.add_api("author", model_server, "north")
    sandbox.add_api("judge", model_server, "south")
    done(sandbox, job(sandbox, "fix", "zq-prompt", intent="zq-intent"))
    done(sandbox, requests.Send(id="fix", prompt="zq-more"))
    done(sandbox, requests.StartReview(subject="fix", id="rev"))

    whole = sandbox.run("export", "fix", "--format", "json").json
    assert [run["id"] for run in whole["runs"]] == ["fix", "rev-revise-1"]
    said = [entry["text"] for entry in whole["runs"][0]["transcript"]]
    assert said == ["zq-prompt", "zq-answer", "zq-more", "zq-answer"]
    assert [review["stop"] for review in whole["reviews"]] == ["VERIFIED"]
    assert whole["exported"]["head"] == sandbox.json("verify")["head"]
    sandbox.run("export", "rev", "--output", "rev.json")
    written = sandbox.project / "rev.json"
    assert len(json.loads(written.read_text())["runs"]) == 4
    assert stat.S_IMODE(written.stat().st_mode) == 0o600
    page = sandbox.run("export", "rev").out
    assert page.startswith("# Review `rev`\n")
    assert all(f"zq-{word}" in page for word in ("prompt", "answer", "intent", "summary"))

    bare = sandbox.as_monitor("export rev", "--metadata-only").out
    assert "zq" not in bare
    assert "`VERIFIED`" in bare
    sandbox.as_monitor("export fix --output taken", status=3)
    assert not (sandbox.project / "taken").exists()
    for target in (sandbox.home / "journal.db", "no/such/folder"):
        assert sandbox.json("export", "fix", "-o", target, status=2)["reason"] == "INVALID_OUTPUT"
    assert sandbox.json("export", "author", status=2)["reason"] == "NOT_EXPORTABLE"

    theirs = Journal(sandbox.user / ".dsh" / "portable-multi-agent-state")
    theirs.assignment("draft", output="zq-theirs")
    assert "zq-theirs" in sandbox.run("export", "draft").out
