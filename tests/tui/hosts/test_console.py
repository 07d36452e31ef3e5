"""The console with other hosts, through a stand-in for ssh."""

import re

import pytest

from routedeck.core.model.requests import CreatePlan
from tests.benchmarks.desk import furnish
from tests.benchmarks.history import write_history
from tests.core.plans.specs import plan, stage
from tests.core.trials.past import commit, feature
from tests.kit.git import git
from tests.kit.harness_files import Journal
from tests.kit.hosts import write_script
from tests.kit.model_server import Call, Gate, Reply
from tests.kit.sandbox import eventually, verdict


def with_job(far, prompt="DO:say Hello", *options):
    far.run("delegate", prompt, "--id=job", "--intent=far-job", *options)


@pytest.mark.long
def test_the_dialog_asks_for_a_folder_that_the_host_has(sandbox, build, terminal):
    sandbox.project = sandbox.user / "elsewhere"
    sandbox.project.mkdir()
    with_job(build)
    console = terminal()
    console.wait_for("far-job")
    console.type("/host:build\r")
    console.wait_for("/host:build")
    console.press("d")
    console.wait_for("Permission", "a folder on that host")
    console.type("Go")
    console.press("ctrl+t")
    console.wait_for("build has no ~/elsewhere")


def test_a_host_that_hangs_delays_nothing_and_ids_stay_apart(sandbox, hosts, build, terminal):
    hosts.script("hung", "exec cat >/dev/null")
    sandbox.add_stand_in("atlas", "north")
    for home, name in ((sandbox, "near-job"), (build, "far-job")):
        home.run(
            "delegate", f"DO:say 'I am {name}. ' DO:sleep 99", "--id=job", "--intent", name, "-b"
        )
    console = terminal()
    console.wait_for("hosts 1/2", "2 working", re.compile("far-job +build +shop"), "I am far-job")
    console.type("x\r")
    eventually(lambda: build.row("job").status == "cancelled")
    assert sandbox.row("job").status == "working"
    console.wait_for_gone("Cancel far-job")
    console.press("@")
    console.wait_for(re.compile("build +connected"), re.compile("hung +(connecting|down)"))
    console.type("\rlocal\r")
    assert "far-job" not in console.wait_for("/host:local", "I am near-job")


@pytest.mark.long
def test_long_lists_are_paged_and_searched_across_hosts(hosts, build, terminal, model_server):
    homes = {build: 1000, hosts.add("team", "monitor"): 500, hosts.add("hidden", "metadata"): 50}
    for home, runs in homes.items():
        furnish(home, model_server)
        write_history(home, runs)
    oldest = build.context().views.listing("runs").rows(999, 1000)[0]
    console = terminal()
    console.wait_for("hosts 3/3", "1,550 rows")
    console.press("end")
    console.wait_for(re.compile(f"▎. {oldest.intent} +build"), "on build")
    console.press("home")
    console.wait_for(re.compile("auth-scan-0 +team"))
    console.type("/host:team,hidden\r")
    console.wait_for("550 rows")
    console.wait_for_gone("1,550")
    console.press("escape", "$")
    console.wait_for("on build", "on team", "on hidden")


@pytest.mark.long
def test_dialogs_read_and_act_on_the_rows_host(sandbox, build, terminal):
    build.add_stand_in("birch", "south", f"--script=DO:say '{verdict('verified')}'")
    git(build, "init", "-qb", "main")
    git(build, "commit", "--allow-empty", "-qm", "Begin")
    with_job(build, "DO:write a.txt one DO:say Needle", "--permission=edit", "--route=atlas")
    (build.project / ".routedeck.toml").write_text('check = ["true far"]')
    (build.user / ".profile").write_text(
        (build.user / ".profile").read_text()
        + f"export EDITOR={write_script(build.folder / 'edit', 'echo two >>$2')}\n"
    )
    sandbox.project = sandbox.user / "shop"
    sandbox.project.mkdir()
    console = terminal()
    console.wait_for("far-job", "Needle")
    console.press("ctrl+f", *"needle", "enter")
    console.wait_for("/said:needle", "far-job", "found")
    console.press("escape", "j", "Y")
    console.wait_for("Trust .routedeck.toml? · on build", "true far", "trust it")
    console.press("y")
    console.wait_for_gone("trust it")
    console.press("V")
    console.wait_for("Verify the journal · on build", "Verified")
    console.press("escape", "E", "enter")
    eventually(lambda: (sandbox.project / "job.md").exists())
    console.wait_for("Wrote")
    console.press("i")
    console.wait_for("c comment")
    console.type("cWhy one?\r")
    console.wait_for("1 comment to send")
    eventually(lambda: list(build.home.rglob("comments.json")))
    console.press("e")
    console.wait_until(lambda _: "two" in (build.project / "a.txt").read_text())
    console.wait_for("c comment")
    console.press("escape", "r")
    console.wait_for("Written by atlas", "birch")
    console.press("escape", "F")
    console.wait_for("This deletes the text and sessions of job", "y forget")
    console.press("y")
    eventually(lambda: build.row("job").forgotten)
    console.wait_for_gone("Needle")
    assert not (sandbox.home / "journal.db").exists()


@pytest.mark.long
def test_a_monitor_key_sees_its_own_host_alone(sandbox, hosts, build, terminal):
    with_job(build)
    console = terminal("watch", "--metadata-only")
    assert "far-job" not in console.wait_for("hosts 1/1", "job", "This monitor hides")
    calls = hosts.calls()
    console = terminal("watch", "--ssh")
    console.wait_for("Work shows up here")
    console.press("@")
    console.wait_for("No hosts")
    assert hosts.calls() == calls


@pytest.mark.long
def test_hosts_follow_the_config_and_reconnect_less_and_less_often(sandbox, hosts, build, terminal):
    with_job(build, "DO:sleep 99", "-b")
    console = terminal()
    console.wait_for("1 working")
    hosts.cut("build")
    assert "working" not in console.wait_for("hosts 0/1", "last seen")
    console.press("x")
    console.wait_for(re.compile("cannot be reached|link to build ended"))
    console.sent_during(5)
    assert 2 <= len(hosts.calls()) <= 7
    del sandbox.config["hosts"]
    sandbox.save()
    console.wait_for_gone("far-job")


@pytest.mark.long
def test_a_hosts_harness_races_and_plans_show_and_work(sandbox, build, terminal):
    build.add_stand_in("birch", "south")
    Journal(build.user / ".dsh" / "portable-multi-agent-state").assignment("draft", intent="theirs")
    build.context().client.request(CreatePlan(id="survey", spec=plan(stage("look"))))
    build.run("delegate", "DO:say Raced", "--route=atlas", "--route=birch", "--intent=racing")
    console = terminal()
    console.wait_for(re.compile("theirs +build .*h"), "racing", "survey")
    console.type("/racing\rb")
    console.wait_until(lambda text: "next attempt" in text and text.count("Raced") >= 2)
    console.press("escape", "4", "l")
    console.wait_for("Run version 1 of survey · on build", "No stage gets more")
    console.press("enter")
    eventually(lambda: build.row("survey").status == "done")
    console.wait_for("finished")
    console.press("S")
    console.wait_for("Scores · on build", "routes are chosen by order")
    console.press("escape", "K")
    console.wait_for("Free disk space? · on build", "free it")


@pytest.mark.long
def test_a_hosts_race_of_writers_is_followed_compared_and_applied(
    sandbox, hosts, build, terminal, model_server
):
    git(build, "init", "-qb", "main")
    git(build, "commit", "--allow-empty", "-qm", "Begin")
    gate = Gate()
    for name in ("one", "two"):
        build.add_api(name, model_server, name)
    model_server.script = lambda seen: (
        Reply([f"I am {seen.model} and ", "now done."], gate=gate)
        if seen.results
        else Reply(calls=[Call("write", {"path": "price", "content": f"{seen.model}\n"})])
    )
    build.run("delegate", "Set it.", "--route=one", "--route=two", "--permission=edit", "-b")
    console = terminal()
    console.wait_for("2 working")
    console.press("b")
    console.wait_for("next attempt", "I am one", "I am two")
    hosts.cut("build")
    console.wait_for_gone("stop the race")
    gate.set()
    hosts.serve("build", build)
    console.wait_for(re.compile(r"\+one.*\+two"), seconds=60)
    console.press("space")
    console.wait_until(lambda text: text.count("now done.") == 2)
    console.press("space", "v")
    console.wait_for(re.compile(r"- (one|two)"), re.compile(r"\+ (one|two)"))
    console.press("escape")
    console.wait_for("next attempt")
    console.press("A")
    console.wait_for("The other attempts of", "y apply")
    console.press("y")
    console.wait_for("★ chosen")
    assert (build.project / "price").exists()


@pytest.mark.long
def test_a_hosts_trial_is_shown_and_another_is_begun(sandbox, build, terminal):
    git(build, "init", "-qb", "main")
    commit(build.project, build.env, "Start", {"price": "1"})
    commit(build.project, build.env, "Add tax", feature("tax"))
    build.run("trial", "--check", "test -f tax", "--yes")
    sandbox.project = sandbox.user / "shop"
    sandbox.project.mkdir()
    console = terminal()
    console.wait_for("trial: Add tax")
    console.type("/host:build\rM")
    console.wait_for("0 of 1", "new trial")
    console.press("M")
    console.wait_for("Try routes on past commits · on build")


@pytest.mark.long
def test_a_command_is_always_allowed_and_a_run_handed_over_on_its_host(sandbox, build, terminal):
    build.add_stand_in("birch", "south")
    with_job(build, "DO:ask-run touch a", "--permission=edit", "--route=atlas", "-b")
    console = terminal()
    console.wait_for("1 needs you")
    console.press("1", "n")
    console.wait_for("$ touch a", "A always")
    console.press("A")
    console.wait_for("Allow without asking · on build")
    console.press("enter")
    eventually(lambda: build.row("job").status == "done")
    assert 'allow = ["touch a"]' in build.context().home.config.read_text()
    assert "allow" not in sandbox.context().home.config.read_text()
    console.wait_for("✓ far-job")
    console.press("2", "h")
    console.wait_for("Hand over far-job · on build", "birch gets the files")
    console.type("Go on.\r")
    eventually(lambda: build.row("job").route == "birch")
