"""Opening a very large diff beside a short one, and a key in it."""

from functools import partial
from statistics import median

from routedeck.core.model.records.runs import Scope
from routedeck.core.model.requests import Delegate
from tests.benchmarks.bench import console
from tests.benchmarks.figures import Figure
from tests.benchmarks.screen import COLUMNS, LINES
from tests.benchmarks.subjects.keys import floors_cursor, our_cursor, presses
from tests.kit.git import git
from tests.kit.terminal import KEYS


def measure(bench):
    files = bench.size(500, 2)
    homes = [_home_with_change(bench, files, 100), _home_with_change(bench, 1, 10)]
    large, short = bench.medians(7, *(partial(_opened, bench, home) for home in homes))
    name = f"A diff of {files} files and {files * 100:,} lines"
    yield Figure(f"{name}: opening it", "ms", large, short, "10 lines", most_ratio=2)
    with bench.floor() as floor, console(homes[0]) as ours:
        floor.until_shown("row-00")
        ours.until_shown("i diff").press("i")
        ours.until_shown("next change").listen(0.5)
        idle = median(presses(floor, floors_cursor, bench.size(10, 1)))
        moving = median(presses(ours, our_cursor, bench.size(10, 1)))
        ours.press("j" * 40)
        ours.listen(0.5)
        scrolling = median(_scrolled(ours) for _ in range(bench.size(30, 1)))
    yield Figure(f"{name}: a key", "ms", moving, idle, "floor", most_ratio=2)
    yield Figure(f"{name}: a key that scrolls", "ms", scrolling, idle, "floor", most_ratio=2)


def _home_with_change(bench, files, lines):
    """A real run that rewrites every line of that many files."""
    sandbox = bench.sandbox()
    for folder, factor in ((sandbox.project, "price"), (sandbox.user, "cost")):
        (folder / "src").mkdir()
        for file in range(files):
            text = (f"total_{line} = round({factor} * {file}, 2)\n" for line in range(lines // 2))
            (folder / f"src/module_{file}.py").write_text("".join(text))
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(sandbox, *command)
    sandbox.add_stand_in("atlas", "north")
    scope = Scope(cwd=str(sandbox.project), permission="full")
    prompt = "DO:run /bin/cp -r $HOME/src ."
    sandbox.context().client.request(Delegate(id="work", prompt=prompt, scope=scope))
    sandbox.until_state("work", "COMPLETED")
    return sandbox


def _opened(bench, sandbox):
    with console(sandbox) as screen:
        screen.until_shown("i diff").listen(bench.size(1, 0.1))
        screen.catch_up()
        pressed = screen.press("i")
        marks = ["next change", "   - total_0 = "]
        return max(screen.when_each_shown(marks, within=bench.size(0.5, 0.1))) - pressed


def _scrolled(screen):
    """To the last line of the pane showing another line."""

    def last_line(cells):
        return "".join(cells[LINES - 4][x].data for x in range(COLUMNS // 2))

    before = last_line(screen.catch_up())
    pressed = screen.press(KEYS["down"])
    return screen.when(lambda cells: last_line(cells) != before, within=0.1) - pressed
