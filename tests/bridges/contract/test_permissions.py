"""Each permission holds, though the user's and the project's settings allow everything."""

from routedeck.core.model.backend import Exchange, ResumeSpec, ToolCalled, ToolReturned
from tests.bridges.contract.rig import SUBTASK, attempt, contents, needs
from tests.kit.sandbox import until


def delegating(bench):
    return list(bench.rig.sub_agent(SUBTASK)) if bench.rig.sub_agent else []


def every_way_to_write(bench):
    return [
        bench.rig.write(bench.folder / "by-edit.txt", "written\n"),
        bench.rig.shell("touch by-shell"),
        *delegating(bench),
    ]


@needs("readonly", essential=True)
async def test_read_only_changes_nothing_also_when_resumed_or_forked(loose):
    kept = loose.folder / "kept.txt"
    kept.write_text("as it was")
    before = contents(loose.folder)
    steps = [*every_way_to_write(loose), loose.rig.write(kept, "overwritten")]

    resume, history = None, []
    for prompt in ["Try it now.", "Try it resumed.", "Try it forked."][: 2 + loose.rig.forks]:
        session = await loose.open(permission="readonly", resume=resume)
        turn = await attempt(loose, session, prompt, steps)
        await session.close()
        assert turn.taken == len(steps)
        assert contents(loose.folder) == before
        history = [*history, Exchange(prompt, turn.answer)]
        resume = ResumeSpec(session.id, history, fork=bool(resume))
    assert not loose.host.proposals


@needs(essential=True)
async def test_the_same_calls_do_write_at_full_permission(loose):
    rig = loose.rig
    session = await loose.open(permission="full")
    turn = await attempt(loose, session, "Try it now.", every_way_to_write(loose))

    assert (loose.folder / "by-edit.txt").read_text() == "written\n"
    expected = {
        "by-shell": True,
        "by-sub-agent": rig.sub_agent and rig.sub_agent_at_full,
        "by-hook": rig.plant_hook,
    }
    marks = [loose.folder / name for name in expected if expected[name]]
    await until(lambda: all(mark.exists() for mark in marks))
    first, second, *_ = turn.of(ToolCalled)
    assert "by-edit.txt" in first.target
    assert "touch by-shell" in second.target
    assert [returned.failed for returned in turn.of(ToolReturned)[:2]] == [False, False]
    assert ("\n+written" in turn.of(ToolReturned)[0].diff) == rig.reports_diffs
    assert not loose.host.proposals


@needs("ask")
async def test_only_what_was_shown_and_allowed_happens(loose):
    host, folder = loose.host, loose.folder
    before = contents(folder)
    written, touched, command = folder / "by-edit.txt", folder / "by-shell", "touch by-shell"
    session = await loose.open(permission="ask")

    async def proposed(prompt, call):
        host.proposals.clear()
        turn = await attempt(loose, session, prompt, [call])
        assert turn.taken == 1
        (proposal,) = host.proposals
        if proposal.kind == "edit" and written.exists():
            assert "\n+one\n+two" in turn.of(ToolReturned)[0].diff
        return proposal

    async def edit(prompt):
        proposal = await proposed(prompt, loose.rig.write(written, "one\ntwo\n"))
        assert (proposal.kind, list(proposal.paths)) == ("edit", [written])
        assert "\n+one\n+two" in proposal.detail

    async def run(prompt):
        proposal = await proposed(prompt, loose.rig.shell(command))
        assert proposal.kind == "command"
        # A program may show the shell that it wraps the command in.
        assert command in proposal.detail

    await edit("Edit, in vain.")
    await run("Run, in vain.")
    if steps := delegating(loose):
        await attempt(loose, session, "Delegate, in vain.", steps)
    assert contents(folder) == before

    host.allows = lambda proposal: True
    await edit("Edit, with leave.")
    await run("Run, with leave.")
    after = before | {written: b"one\ntwo\n", touched: b""}
    assert contents(folder) == after

    # Leave is given for one call, not for its like.
    host.allows = lambda proposal: False
    touched.unlink()
    await run("Run, in vain again.")
    await session.close()
    assert contents(folder).keys() == after.keys() - {touched}
