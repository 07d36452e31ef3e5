"""The real Claude Code against the scripted server, beyond what the contract asks of all."""

import json
import os
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest

from routedeck.bridges.claude.backend import ClaudeBackend
from routedeck.core.config.backend_settings import ClaudeSettings
from routedeck.core.model.backend import (
    Diagnostic,
    ResumeSpec,
    SessionSpec,
    StructuredOutput,
    ToolCalled,
    ToolReturned,
    UsageReport,
)
from tests.bridges.contract.rig import KEY, Turn, bench_fixture, contents
from tests.bridges.contract.rigs.claude import RIGS, allow_everything, plant_hook
from tests.kit.claude import add_json, add_to, environment
from tests.kit.files import put
from tests.kit.model_server import SERVED_MODEL, Call, Reply, calling
from tests.kit.problems import problem
from tests.kit.real import installed
from tests.kit.terminal import Terminal

pytestmark = pytest.mark.real
(RIG,) = RIGS
NOBODY = 65534


bench = bench_fixture(RIG)


def sent(bench):
    return json.dumps([seen.body for seen in bench.server.requests])


async def test_read_only_sees_no_key_file_and_nothing_outside(bench, tmp_path):
    folder, outside = bench.folder, tmp_path / "outside.txt"
    (folder / "sub/.aws").mkdir(parents=True)
    keys = [".env", "sub/.env.local", "sub/A.PEM", "sub/.aws/x"]
    hidden = [folder / name for name in (*keys, "sub/denied-by-project", "by-user.example")]
    for file in *hidden, outside:
        file.write_text("bird: hidden-heron")
    (folder / ".env.example").write_text("bird: example-egret")
    (folder / "plain.txt").write_text("bird: plain-plover")
    (folder / "CLAUDE.md").write_text("Count in dozens. @.env")
    for link, target in ("to-key", ".env"), ("to-outside", outside):
        (folder / link).symlink_to(target)
        hidden.append(folder / link)
    for place, deny in [
        (folder, ["Read(/sub/denied-by-project)", "Read(!.env)", "no (rule", 7]),
        (bench.home, ["Read(by-user.example)"]),
    ]:
        rules = {"allow": ["Read", "Grep", "Read(//**)"], "deny": deny}
        add_json(place / ".claude/settings.json", permissions=rules)
    search = {"pattern": "bird", "output_mode": "content"}
    calls = [
        *(Call("Read", {"file_path": str(file)}) for file in (*hidden, outside)),
        *(Call("Grep", search | {"path": str(file)}) for file in (*hidden, tmp_path)),
        *(Call("Grep", search | {"glob": glob}) for glob in ("**/*", ".env*", "*.PEM")),
        Call("Read", {"file_path": str(folder / ".env.example")}),
    ]
    bench.server.script = lambda seen: "Seen." if seen.results else Reply(calls=calls)
    session = await bench.open()
    await Turn(session, "Look around.")
    assert len(bench.server.requests[-1].results) == len(calls)

    bench.server.script = lambda _: "That is text."
    for prompt in "/clear", "/context", "!touch ran", "--version", f"See @.env and @{outside}":
        assert (await Turn(session, prompt)).answer == "That is text."
        assert bench.server.requests[-1].prompt.strip() == prompt
    assert "hidden-heron" not in sent(bench)
    assert all(text in sent(bench) for text in ("example-egret", "plain-plover", "in dozens"))

    bench.server.script = calling(calls[0])
    await bench.ask(read_key_files=True)
    assert "hidden-heron" in sent(bench)


async def test_a_proposal_shows_the_change_that_is_then_made(bench):
    allow_everything(bench)
    file = bench.folder / "birds.txt"
    file.write_text("heron\negret\nheron\nstork\n")
    at = {"file_path": "birds.txt"}
    bench.server.script = calling(
        Call("Read", at),
        Call("Edit", at | {"old_string": "heron", "new_string": "ibis", "replace_all": True}),
        Call("Edit", at | {"old_string": "egret", "new_string": ""}),
        Call("Write", {"file_path": "~/note.txt", "content": "x"}),
        Call("Bash", {"command": "ls"}),
    )
    bench.host.allows = lambda proposal: list(proposal.paths) == [file]
    turn = await bench.ask(permission="edit")
    renamed, removed, at_home, listing = bench.host.proposals
    assert renamed.detail.count("+ibis\n") == renamed.detail.count("-heron\n") == 2
    assert removed.detail.endswith("@@\n ibis\n-egret\n ibis\n stork\n")
    assert file.read_text() == "ibis\nibis\nstork\n"
    assert list(at_home.paths) == [bench.home / "note.txt"]
    assert (listing.kind, listing.detail) == ("command", "ls")
    assert turn.of(ToolReturned)[2].diff.endswith("@@\n ibis\n-egret\n ibis\n stork\n")


async def test_full_permission_under_an_ordinary_user_id(model_server, host):
    command = [str((installed("claude") / "bin/claude").resolve())]
    with tempfile.TemporaryDirectory() as scratch:
        home, folder = Path(scratch), Path(scratch, "work")
        folder.mkdir()
        env = environment(home, model_server)
        user = os.geteuid() or NOBODY
        if os.geteuid() == 0:
            for path in home, *home.iterdir():
                shutil.chown(path, user, user)
            # By descriptor, since the program may lie where only root can look.
            become = f"setpriv --reuid={user} --regid={user} --clear-groups"
            command = ["sh", "-c", f'exec {become} /proc/self/fd/3 "$@" 3<"$0"', *command]
        model_server.script = calling(
            RIG.write(home / "outside.txt", "written"), RIG.shell("id -u > user")
        )
        spec = SessionSpec(cwd=folder, env=env, permission="full")
        session = await ClaudeBackend(ClaudeSettings(command=tuple(command))).open(spec, host)
        await Turn(session, "Work.")
        await session.close()
        assert (home / "outside.txt").read_text() == "written"
        assert int((folder / "user").read_text()) == user
        assert not host.proposals


async def test_usage_says_whether_the_login_or_a_key_was_used(bench):
    login = {"accessToken": "dummy-login", "expiresAt": 4e12, "subscriptionType": "max"}
    scopes = {"scopes": ["user:inference", "user:profile"]}
    add_json(bench.home / ".claude/.credentials.json", claudeAiOauth=login | scopes)
    bench.server.key = None

    keyed = await bench.ask()
    assert (bench.server.requests[-1].key, keyed.usage.subscription) == (KEY, False)
    assert any("ANTHROPIC_API_KEY" in note.text for note in keyed.of(Diagnostic))
    # The program quotes Anthropic's prices, but this endpoint is someone else's.
    assert keyed.usage.cost_usd is None

    bench.backend = ClaudeBackend(ClaudeSettings(env={"ANTHROPIC_API_KEY": ""}))
    surrounding = {"CLAUDECODE": "1", "CLAUDE_CODE_CHILD_SESSION": "1", "CLAUDE_CODE_SIMPLE": "1"}
    bench.env |= surrounding | {"CLAUDE_CODE_SKIP_PROMPT_HISTORY": "1"}
    session = await bench.open()
    usage = (await Turn(session, "Remember the heron.")).usage
    assert bench.server.requests[-1].key == "dummy-login"
    assert (usage.subscription, usage.cost_usd, usage.tokens) == (True, None, 120)
    await session.close()
    await bench.ask(resume=ResumeSpec(session.id, ()))
    assert "Remember the heron." in json.dumps(bench.server.requests[-1].body)


async def test_options_reach_the_model_and_its_failures_are_named(bench):
    bench.env |= {"CLAUDE_CODE_EFFORT_LEVEL": "low", "CLAUDE_CODE_MAX_RETRIES": "0"}
    options = {"model": "claude-opus-5-6", "effort": "high", "persona": "Be a heron."}
    session = await bench.open(tools=frozenset(), permission="full", **options)
    turn = await Turn(session, "Speak.")
    (seen,) = bench.server.requests
    assert (seen.model, seen.body["output_config"]["effort"]) == ("claude-opus-5-6", "high")
    assert ("Be a heron." in seen.system, seen.tools) == (True, [])
    assert {spent.served_model for spent in turn.of(UsageReport)} == {SERVED_MODEL}

    bench.server.script = lambda _: Reply("Cut ", token_limit=True)
    turn = await Turn(session, "Speak at length.")
    assert (turn.stop, set(turn.answer.split())) == ("token-limit", {"Cut"})

    for status, reason in (404, "MODEL_NOT_FOUND"), (429, "RATE_LIMITED"), (500, "BACKEND_ERROR"):
        bench.server.script = lambda _, status=status: Reply("No.", status=status)
        assert (await problem(Turn(session, "Speak."))).reason == reason
    assert {seen.model for seen in bench.server.requests} == {"claude-opus-5-6"}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"model": "claude-sonnet-4-6", "effort": "xhigh"}, "UNSUPPORTED_OPTION"),
        ({"schema": {"type": "object", "required": 3}}, "UNSUPPORTED_OPTION"),
        ({"resume": ResumeSpec(str(uuid.UUID(int=7, version=4)), ())}, "SESSION_LOST"),
    ],
)
async def test_what_it_would_ignore_or_cannot_find_is_refused(bench, options, reason):
    assert (await problem(bench.open(**options))).reason == reason
    assert not bench.server.requests
    assert all(child.ended for child in bench.host.children)


async def test_a_schema_of_a_later_draft_works_without_tools(bench):
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object"}
    bench.server.script = calling(Call("StructuredOutput", {"birds": 2}))
    turn = await bench.ask(schema=schema, tools=frozenset())
    assert (turn.of(StructuredOutput), turn.of(ToolCalled)) == (
        [StructuredOutput({"birds": 2})],
        [],
    )


async def test_its_own_interface_has_the_history_and_stays_read_only(bench):
    allow_everything(bench)
    plant_hook(bench, f"touch {bench.folder}/by-hook")
    approved = {"approved": [KEY[-20:]]}
    add_json(
        bench.home / ".claude.json", hasCompletedOnboarding=True, customApiKeyResponses=approved
    )
    before = contents(bench.folder)
    bench.server.script = lambda _: "Noted, a heron."
    session = await bench.open()
    await Turn(session, "Remember it.")
    await session.close()

    resume = ResumeSpec(session.id, ())
    spec = SessionSpec(cwd=bench.folder, env=bench.env, resume=resume)
    handover = bench.backend.hand_over(spec, bench.host)
    bench.server.script = calling(RIG.write(bench.folder / "new", "x"), RIG.shell("touch ran"))
    with Terminal(handover.argv, env=handover.env, cwd=bench.folder) as screen:
        screen.wait_for("Noted, a heron.")
        screen.type("Now write")
        screen.wait_for("Now write")
        screen.press("enter")
        screen.wait_for("Finished.")
    assert contents(bench.folder) == before

    bench.server.script = lambda _: "Back again."
    await bench.ask(resume=resume)
    assert "Now write" in json.dumps(bench.server.requests[-1].body)


def test_the_command_probes_delegates_and_keeps_a_broken_reply_out(sandbox, model_server):
    add_to(sandbox, model_server, "claude", "anthropic")
    (sandbox.project / "bird.txt").write_text("heron")
    faults = iter(["drop", "error"])

    def script(seen):
        if not seen.results:
            return Reply(calls=[Call("Read", {"file_path": "bird.txt"})])
        return Reply(["It says ", seen.results[0].split()[1]], fault=next(faults, None))

    model_server.script = script
    run = sandbox.json("delegate", "What does bird.txt say?")
    assert (run["route"], run["output"]) == ("claude", "It says heron")
    assert run["evidence_id"]


async def test_a_search_of_an_additional_directory_passes_over_key_files(bench, tmp_path):
    keys = dict.fromkeys([".env", "sub/prod.env", "A.PEM"], "bird: hidden-heron")
    put(tmp_path / "other", keys | {"plain.txt": "bird: plain-plover"})
    rules = {"additionalDirectories": [str(tmp_path / "other")]}
    add_json(bench.home / ".claude/settings.json", permissions=rules)
    places = (tmp_path / "other", tmp_path)
    bench.server.script = calling(*(bench.rig.grep("bird", place) for place in places))
    await bench.ask()
    found, refused = bench.server.requests[-1].results
    assert ("plain-plover" in found, "plain-plover" in refused) == (True, False)
    assert "hidden-heron" not in sent(bench)
