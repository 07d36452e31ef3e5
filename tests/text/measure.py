"""Measures masking: `python -m tests.text.measure [--show] [PACKAGE_FOLDER...]`.

Misses are counted on made-up secrets. Each line that is masked in a package's source counts as a
false alarm, since a published package holds no live secret.
"""

import random
import sys
import time
from pathlib import Path

from routedeck.core.text.redaction import redact
from tests.text.made_up import FORMS, made_up, survives

SAMPLES = 1000
SOURCE = {".py", ".js", ".ts", ".css", ".html", ".md", ".rst", ".toml", ".yml", ".yaml", ".json"}


def count_misses():
    chance, total = random.Random(2), 0
    for form in FORMS:
        samples = (made_up(form, chance, off_by=chance.randint(-2, 2)) for _ in range(SAMPLES))
        missed = sum(survives(secret, redact(f"see\n{text}\n")) for text, secret in samples)
        total += missed
        print(f"{form:35} {missed:4} of {SAMPLES} missed")
    print(f"{len(FORMS)} forms: {total} of {len(FORMS) * SAMPLES:,} missed")


def count_false_alarms(package, show):
    lines = alarms = size = seconds = 0
    for path in sorted(package.rglob("*")):
        if path.suffix not in SOURCE or not path.is_file():
            continue
        text = path.read_text(errors="replace")
        started = time.process_time()
        masked = redact(text)
        seconds += time.process_time() - started
        lines, size = lines + text.count("\n"), size + len(text)
        before = set(text.split("\n"))
        for line in masked.split("\n") if masked != text else ():
            if line not in before:
                alarms += 1
                if show:
                    at = line.find("[REDACTED")
                    start = text.find(line[:at]) + at
                    print(f"  {path.name}: {text[max(0, start - 40) : start + 50]!r}")
    print(f"{package.name:20} {alarms:4} of {lines:9,} lines, {size / seconds / 1e6:.0f} MB/s")


if __name__ == "__main__":
    count_misses()
    for name in sys.argv[1:]:
        if name != "--show":
            count_false_alarms(Path(name), "--show" in sys.argv)
