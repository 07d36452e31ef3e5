"""Each pane's actions, from the keys until the screen is at rest."""

import contextlib
from functools import partial
from statistics import median

from tests.benchmarks.bench import console
from tests.benchmarks.history import NEWEST_RUN
from tests.kit.terminal import KEYS

# Each pane's key, and five letters that some of its rows hold.
_PANES = {
    "Routes": ("1", "birch"),
    "Children": ("2", "flaky"),
    "Reviews": ("3", "run-4"),
    "Workflows": ("4", "lan-6"),
}
_ACTIONS = {
    "zoom": ("z", "escape"),
    "page down": ("pagedown", "home"),
    "go to the end": ("end", "home"),
    "open a row": ("enter", "escape"),
}


def measure(bench):
    quiet = 0.06
    with bench.homes() as homes, contextlib.ExitStack() as consoles:
        screens = [consoles.enter_context(console(home)) for home in homes]
        for screen in screens:
            screen.until_shown(NEWEST_RUN).listen(bench.size(1, 0))
        for pane, (key, word) in list(_PANES.items())[bench.size(0, -1) :]:
            for screen in screens:
                screen.seconds_to_rest(key, quiet=quiet)
            visits = bench.rounds(3, *(partial(_visit, one, word, quiet) for one in screens))
            for action in visits[0][0]:
                times = [median(visit[action] for visit in home) for home in visits]
                yield bench.beside_the_small_home(f"{pane}: {action}", times)


def _visit(screen, word, quiet):
    """It leaves the pane as it found it."""

    def press(key):
        return screen.seconds_to_rest(KEYS.get(key, key), quiet=quiet)

    def there_and_back(key, back):
        seconds = press(key)
        press(back)
        return seconds

    times = {name: there_and_back(*keys) for name, keys in _ACTIONS.items()}
    press("/")
    return times | {"filter": there_and_back(word, "escape")}
