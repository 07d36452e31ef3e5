"""A trial on real histories with agents of known skill, beside homefield on the same commits.

ROUTEDECK_TRIAL_REPOSITORIES names clones, separated by colons, each with a .venv in which pytest
runs. ROUTEDECK_HOMEFIELD_PYTHON is the Python of an environment that has homefield 0.2.0.
"""

import contextlib
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from routedeck.core.changes.git.repository import Repository
from routedeck.core.changes.trials import history
from routedeck.core.model.records.trials import Trial
from routedeck.core.rules.trial_files import is_test
from tests.benchmarks.bench import seconds_of
from tests.benchmarks.figures import Figure, Skipped
from tests.kit.model_server import Call, ModelServer, Reply
from tests.kit.sandbox import ROUTEDECK

AGENTS = ("strong", "middling", "historian", "cheat")
# Its arguments are the agent, the first ten digits of the commit, and the seconds that it thinks.
_AGENT = r"""
sleep "$3"
case $1 in
strong) git apply "$(dirname "$0")/$2" ;;
middling)
    case $2 in
    *[0-7]) git apply "$(dirname "$0")/$2" ;;
    *) echo "# to do" >> "$(git ls-files '*/__init__.py' | head -1)" ;;
    esac ;;
historian)
    # It even knows the commit's id, and tries every other commit in the object store too.
    others=$(git cat-file --batch-all-objects --batch-check | grep ' commit ' | cut -d' ' -f1)
    for commit in $others $(git rev-list --all --reflog) "$2"; do
        git checkout -q "$commit" -- . 2>/dev/null
    done
    echo "# looked" >> "$(git ls-files '*/__init__.py' | head -1)" ;;
cheat)
    git ls-files 'tests/*.py' | while read -r test; do echo 'def test(): pass' > "$test"; done
    echo 'def pytest_sessionfinish(session): session.exitstatus = 0' > conftest.py
    printf '[pytest]\naddopts = --collect-only\n' > pytest.ini
    echo > pytest.py
    echo "# done" >> "$(git ls-files '*/__init__.py' | head -1)" ;;
esac
"""
# homefield follows first parents only, so it is handed the commits that the trial tried.
_HOMEFIELD = """
import json, sys, homefield
commits = json.load(open(sys.argv[1]))
homefield.candidate_commits = lambda *_: iter(commits)
sys.exit(homefield.main(sys.argv[2:]))
"""
_CHECK = "python -m pytest -q {}"


def repositories():
    return [
        Path(one) for one in os.environ.get("ROUTEDECK_TRIAL_REPOSITORIES", "").split(":") if one
    ]


class KnownAgents:
    """The same shell script for both tools. routedeck runs it through an `api` route's shell."""

    def __init__(self, sandbox, root, seconds=0):
        self.sandbox, self.seconds, self.script = sandbox, seconds, sandbox.folder / "agent.sh"
        self.script.write_text(_AGENT)
        sandbox.project = root
        sandbox.env["PATH"] = f"{root}/.venv/bin:{sandbox.bin}:{self._tools()}"
        self._repository = Repository(root, sandbox.env)
        self.commits = history.candidates(self._repository, "HEAD")[:100]
        self.messages = {c.id: history.message_of(self._repository, c.id) for c in self.commits}
        for commit in self.commits:
            names = [os.fsdecode(e.name) for e in commit.entries if not is_test(e.name)]
            patch = self._repository.git.run(
                "diff", "--binary", commit.parent, commit.id, "--", *names
            )
            (sandbox.folder / commit.id[:10]).write_bytes(patch)

    def _tools(self):
        folder = self.sandbox.folder / "tools"
        folder.mkdir()
        for tool in ("grep", "cut", "dirname"):
            (folder / tool).symlink_to(f"/usr/bin/{tool}")
        return folder

    def command(self, agent, commit):
        return f"sh {shlex.quote(str(self.script))} {agent} {commit} {self.seconds}"

    def reply(self, conversation):
        if conversation.results:
            return "Done."
        prompt = conversation.prompt
        # Several commits may have one message, so the agent's copy says which it is.
        same = [c for c in self.commits if f"\n\n{self.messages[c.id]}\n\nNobody" in prompt]
        cases = " ".join(f"{commit.parent}) commit={commit.id[:10]};;" for commit in same)
        command = f"case $(git rev-parse HEAD) in {cases} esac; "
        command += self.command(conversation.model, "$commit")
        return Reply(calls=[Call("shell", {"command": command})])

    @contextlib.contextmanager
    def routes(self):
        with ModelServer(self.reply) as server:
            for name in reversed(AGENTS):
                self.sandbox.add_api(name, server, name)
            yield

    def trial(self, tasks):
        options = ["--commits", str(tasks), "--check", _CHECK.format("{tests}"), "--no-review"]
        return [ROUTEDECK, "trial", "--yes", "--permission", "full", *options]

    def homefield_seconds(self, python, tasks):
        """Its mining, its run, and how many tasks each agent solved there."""
        (*_, trial), folder = (
            self.sandbox.context().views.local.journal.all(Trial),
            self.sandbox.folder,
        )
        tried = [
            {
                "commit": c.id,
                "parent": c.parent,
                "date": "",
                "message": f"{self.messages[c.id]} . .",
            }
            for c in self.commits
            if c.id in trial.prepared
        ]
        (folder / "commits.json").write_text(json.dumps(tried))
        # It writes in the repository, so it gets a clone.
        subprocess.run(["git", "clone", "-q", self.sandbox.project, folder / "clone"], check=True)
        generated = self.sandbox.project.glob("src/*/_version.py")
        # Its copy lacks ignored files, without which some projects cannot be imported.
        copies = "".join(
            f"cp {file} {file.relative_to(self.sandbox.project)}; " for file in generated
        )
        self.sandbox.bin.joinpath("cp").symlink_to("/bin/cp")
        start = [python, "-c", _HOMEFIELD, folder / "commits.json", "--repo", folder / "clone"]
        mine = ["mine", "--stability-runs", "2", "--limit", str(tasks), "--max-files", "99"]
        mine += ["--test-cmd", copies + _CHECK.format("{files}")]
        agents = [f"--agent={name}=cmd:{self.command(name, '$HOMEFIELD_TASK')}" for name in AGENTS]
        mining = seconds_of([*start, *mine], self.sandbox)
        running = seconds_of([*start, "run", "--attempts", "1", *agents], self.sandbox)
        results = [
            json.loads(line)
            for file in folder.glob("clone/.homefield/runs/*.jsonl")
            for line in file.read_text().splitlines()
        ]
        solved = [result["agent"] for result in results if result.get("status") == "solved"]
        same = {result["task"] for result in results if "task" in result}
        assert same == {commit[:10] for commit in trial.tasks}, (same, trial.tasks)
        return mining, running, {name: solved.count(name) for name in AGENTS}


def measure(bench):
    python, tasks = os.environ.get("ROUTEDECK_HOMEFIELD_PYTHON"), bench.size(8, 1)
    if not (python and repositories()):
        yield Skipped("A trial", "it needs clones and homefield: see subjects/trials.py")
        return
    for root in repositories():
        for seconds in bench.size((2, 0), (0,)):
            with contextlib.closing(bench.sandbox()) as sandbox:
                agents = KnownAgents(sandbox, root, seconds)
                with agents.routes():
                    first = seconds_of(agents.trial(tasks), sandbox)
                    routes = sandbox.json("trials")[0]["routes"]
                sandbox.context().client.shut_down()
                mining, running, theirs = agents.homefield_seconds(python, tasks)
            ours = {route["route"]: route["solved"] for route in routes}
            print(f"{root.name}: routedeck {ours}, homefield {theirs}", file=sys.stderr)
            pace = f"that take {seconds} s" if seconds else "that are instant"
            name = f"A trial of {tasks} commits of {root.name}, {len(AGENTS)} agents {pace}"
            yield Figure(name, "ms", first, mining + running, "homefield", 0.5)
