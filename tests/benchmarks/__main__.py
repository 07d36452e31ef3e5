"""Measures routedeck beside its baselines, on fresh data. docs/performance.md has the method."""

import argparse
import compileall
import importlib
import os
import pkgutil
import platform
from pathlib import Path

from routedeck import bridges, core, themes, tui
from tests.benchmarks import baselines, subjects
from tests.benchmarks.bench import Bench
from tests.benchmarks.figures import HEADINGS

SUBJECTS = [module.name for module in pkgutil.iter_modules(subjects.__path__)]


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(SUBJECTS)}")
    parser.add_argument("--tiny", action="store_true", help="only to see that it runs")
    asked = parser.parse_args()
    if unknown := set(asked.names) - set(SUBJECTS):
        parser.error(f"no subject {', '.join(sorted(unknown))}; there are {', '.join(SUBJECTS)}")
    # uv compiles what lies in site-packages, which an editable install does not.
    for package in (bridges, core, themes, tui, baselines):
        compileall.compile_dir(Path(package.__file__).parent, quiet=1)
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}\n")
    print(HEADINGS, flush=True)
    with Bench(tiny=asked.tiny) as bench:
        for name in asked.names or SUBJECTS:
            for figure in importlib.import_module(f"{subjects.__name__}.{name}").measure(bench):
                print(figure.line(judged=not asked.tiny), flush=True)


main()
