"""Each command, from start to exit, on a large home and on a small one."""

import sys
from functools import partial

from typer.main import get_command

from routedeck.core.model.requests import Status
from routedeck.tui.commands.app import app
from tests.benchmarks.bench import ROUTEDECK, seconds_of
from tests.benchmarks.desk import ATTEST, Desk
from tests.benchmarks.figures import Figure, Skipped
from tests.kit.terminal import KEYS

# Words in capitals are filled in by the desk, before the clock starts. Those that only read come
# first, while the small home still has its ten runs.
_LINES = f"""
runs
runs --json
runs --filter flaky
runs --filter said:zebra
runs --since 2h
runs --file cart.py
runs --all --json
reviews
reviews --json
batches
workflows
workflows --json
requests
routes
attestations
show run-0
show review-0
show plan-6
logs run-0
export run-0
plan diff plan-6
plan playbook
explain
capacity
roles
backends
doctor
verify
init
engine status
wait run-0
qualify atlas
ask Go.
delegate Go.
delegate Write. --permission edit
delegate Go. --review
batch BATCH_FILE
send RUN Go.
fork RUN Go.
resume PLANNED_RUN
cancel WORKING_RUN
attach AGENT_RUN
approve REQUEST
deny REQUEST
review RUN
answer ASKING_REVIEW Both.
diff WRITER
undo WRITER
apply WORKTREE_RUN
discard WORKTREE_RUN
reconcile CUT_OFF_WRITER --keep
plan create PLAN_FILE
plan create --from Audit.
plan adapt PLAN CHANGES_FILE --reason More.
plan edit PLAN
plan run PLAN
plan retry STUCK_PLAN survey
plan accept STUCK_PLAN survey
plan complete PLAN Shipped. --met 1 --met 2
{ATTEST}
revoke ATTESTED_ROUTE
forget RUN
clean --dry-run
engine stop
""".strip().splitlines()
# These do not end by themselves, and other subjects time them.
_ELSEWHERE = {"watch", "mcp", "demo"}


def measure(bench):
    python, ours = bench.medians(
        9,
        partial(seconds_of, [sys.executable, "-c", "pass"], bench.empty),
        partial(seconds_of, [ROUTEDECK, "--version"], bench.empty),
    )
    yield Figure("`--version`", "ms", ours, python, "bare Python")
    with bench.homes() as homes:
        # To see that it runs, one line of each command will do.
        for line in bench.size(_LINES, {_command(line): line for line in _LINES}.values()):
            trials = (partial(_seconds, home, line.split()) for home in homes)
            times = bench.medians(3, *trials, unless_slow=True)
            yield bench.beside_the_small_home(f"`{line}`", times)
        if not bench.tiny:
            times = bench.medians(2, *(partial(_from_cold, home) for home in homes))
            yield bench.beside_the_small_home("`ask Go.`, with no engine up", times)
    for name in _commands(get_command(app)):
        if name not in {*_ELSEWHERE, *map(_command, _LINES)}:
            yield Skipped(f"`{name}`", "the benchmark has no line for it")


def _command(line):
    words = line.split()
    return " ".join(words[: 1 + (words[0] in ("plan", "engine"))])


def _commands(group):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from (f"{name} {inner}" for inner in _commands(command))
        else:
            yield name


def _seconds(sandbox, words):
    with Desk(sandbox) as desk:
        words = [desk.fill_in(word) for word in words]
        match words:
            case ["attest", *_]:
                return desk.seconds_at_terminal(words)
            case ["attach", _]:
                return desk.seconds_at_terminal(words, typed=KEYS["ctrl+d"])
            case ["init"]:
                (sandbox.home / "config.toml").unlink()
                desk.callback(sandbox.save)
            case ["engine", _]:
                sandbox.context().client.request(Status())
        return seconds_of([ROUTEDECK, *words], sandbox)


def _from_cold(sandbox):
    sandbox.context().client.shut_down()
    return seconds_of([ROUTEDECK, "ask", "Go."], sandbox)
