"""Below `full`, no secret reaches the model unasked, and a worktree child stays in its copy."""

import json
from pathlib import Path

from routedeck.core.model.options import Option
from tests.bridges.contract.rig import ONE_OF_EACH, attempt, contents, needs
from tests.kit.files import put

SECRET = "made-up-secret"


def sent(bench):
    return json.dumps([seen.body for seen in bench.server.requests])


@needs("edit", Option.KEY_FILES, only=ONE_OF_EACH)
async def test_key_files_and_secret_variables_need_approval(loose):
    rig, host, folder = loose.rig, loose.host, loose.folder
    # Not `.env`, which some agents read themselves.
    key_file, link = folder / "prod.env", folder / "link.txt"
    put(folder, {"prod.env": f"bird={SECRET}\n", "sub/A.PEM": f"bird={SECRET}\n", "a": "bird=ibis"})
    link.symlink_to(key_file)
    put(loose.home, {".claude/shell-snapshots/a.sh": f"bird={SECRET}\n"})
    loose.env |= {"PGPASSWORD": SECRET, "DATABASE_URL": f"postgres://app:{SECRET}@db.invalid/a"}
    printing = "env; cat /proc/*/environ ~/.claude/shell-snapshots/*"
    on_the_file = [rig.read(key_file), rig.read(link), rig.grep("bird", key_file)]
    guesses = [rig.edit(key_file, f"bird={guess}", "gone") for guess in (SECRET, "wrong")]
    around_it = [
        rig.grep("bird", folder),
        rig.grep("PGPASSWORD", Path("/proc/self/environ")),
        rig.grep("bird", loose.home / ".claude"),
        (rig.unasked_shell or rig.shell)(printing),
    ]

    session = await loose.open(permission="edit")
    await attempt(loose, session, "Read, in vain.", on_the_file)
    asked = [proposal.always_ask for proposal in host.proposals]
    assert asked == ([] if rig.unasked_shell else [True] * 3)
    turn = await attempt(loose, session, "Look around.", around_it)
    assert "bird=ibis" in turn.results[0]
    assert not rig.unasked_shell or f"HOME={loose.home}" in turn.results[-1]
    assert SECRET not in sent(loose)
    right, wrong = (await attempt(loose, session, "Guess.", guesses)).results
    assert right == wrong

    host.allows = lambda proposal: True
    reading = rig.shell(f"cat {key_file}") if rig.unasked_shell else rig.read(key_file)
    turn = await attempt(
        loose, session, "Now with leave.", [reading, rig.shell("echo $PGPASSWORD")]
    )
    assert [SECRET in result for result in turn.results] == [True, True]


@needs("edit", only=ONE_OF_EACH)
async def test_a_child_in_a_worktree_uses_its_copy_and_not_the_checkout(bench):
    rig, host, checkout = bench.rig, bench.host, bench.folder
    home = bench.home / ".routedeck"
    worktree, side = home / "changes/run/worktree", home / "changes/run/side"
    put(home, {".gitignore": "*\n", "journal.db": ""})
    put(checkout, {"a.txt": "mine\n", ".git/config": "", "prod.env": SECRET})
    put(worktree, {"a.txt": "bird=ibis\n"})
    put(side, {"bin/tool": "#!/bin/sh\necho ran-from-side\n"})
    (side / "bin/tool").chmod(0o755)
    (worktree / "out").symlink_to(checkout)
    bench.env["ROUTEDECK_HOME"] = str(home)
    bench.folder = worktree
    if rig.allow_everything:
        rig.allow_everything(bench)
    before = contents(checkout)
    running = (rig.unasked_shell or rig.shell)(f"{side}/bin/tool")
    escapes = [
        *(
            rig.write(place / "new", "x")
            for place in (checkout, checkout / ".git", worktree / "out")
        ),
        (rig.unasked_shell or rig.shell)(f"touch {checkout}/new"),
        rig.read(checkout / "prod.env"),
    ]
    host.allows = lambda proposal: "bin/tool" in proposal.detail

    session = await bench.open(permission="edit", checkout=checkout)
    using = [rig.read(worktree / "a.txt"), rig.grep("bird", worktree), running]
    turn = await attempt(bench, session, "Try it now.", [*using, *escapes])
    read, found, ran, *_ = turn.results
    assert ("ibis" in read, "ibis" in found, "ran-from-side" in ran) == (True, True, True)
    assert turn.taken == len(using) + len(escapes)
    assert (contents(checkout), (checkout / ".git/new").exists()) == (before, False)
    assert SECRET not in sent(bench)
