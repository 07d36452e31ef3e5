"""Measures routedeck beside its baselines, on fresh data. See docs/reference/performance.md."""

import argparse
import compileall
import importlib
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

from routedeck import bridges, core, themes, tui
from tests.benchmarks import baselines, subjects
from tests.benchmarks.bench import Bench
from tests.benchmarks.figures import HEADINGS

SECTIONS = {
    "The console": ("start", "keys", "changes", "idle", "memory", "hangup"),
    "Panes": ("panes", "diff"),
    "The harness's files": ("assignments", "long_log"),
    "Other hosts": ("hosts",),
    "Turns and plans": ("follow_up", "plans"),
    "Writers": ("writers", "races", "landing"),
    "Trials": ("trials",),
    "Tokens and bytes": ("tokens",),
    "Commands": ("ask", "commands"),
    "MCP tools": ("mcp",),
}
SUBJECTS = [name for names in SECTIONS.values() for name in names]


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(SUBJECTS)}")
    parser.add_argument("--tiny", action="store_true", help="only to see that it runs")
    asked = parser.parse_args()
    if unknown := set(asked.names) - set(SUBJECTS):
        parser.error(f"no subject {', '.join(sorted(unknown))}; there are {', '.join(SUBJECTS)}")
    _enter_the_private_network()
    # uv compiles what lies in site-packages, which an editable install does not.
    for package in (bridges, core, themes, tui, baselines):
        compileall.compile_dir(Path(package.__file__).parent, quiet=1)
    print(f"## Figures\n\n{_machine()}")
    with Bench(tiny=asked.tiny) as bench:
        for title, names in SECTIONS.items():
            if chosen := [name for name in names if name in (asked.names or SUBJECTS)]:
                print(f"\n### {title}\n\n{HEADINGS}", flush=True)
            for name in chosen:
                _print_rows(bench, name)


def _enter_the_private_network():
    """Where that cannot be had, the rows that need real programs say so."""
    wrapper = Path(__file__).parents[1] / "with-real"
    if os.environ.get("ROUTEDECK_REAL_STRICT"):
        return
    if subprocess.run([wrapper, "true"]).returncode == 0:
        os.execv(wrapper, [wrapper, sys.executable, *sys.orig_argv[1:]])


def _machine():
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{os.cpu_count()} cores ({named[1] if named else 'unnamed'}), {platform.system()} "
        f"{platform.machine()}, Python {platform.python_version()}. "
        f"The load was {os.getloadavg()[0]:.1f} at the start."
    )


def _print_rows(bench, name):
    began = time.monotonic()
    for figure in importlib.import_module(f"{subjects.__name__}.{name}").measure(bench):
        print(figure.line(judged=not bench.tiny), flush=True)
    # Among the rows on a terminal, this would break the table.
    if not sys.stdout.isatty():
        print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)


main()
