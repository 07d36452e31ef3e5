"""Measures masking: `python -m tests.benchmarks.masking [--show]`. It needs uv and npm.

Misses are counted on made-up secrets. Each line that is masked in a package's source counts as a
false alarm, since a published package holds no live secret. `--show` prints those lines.
"""

import random
import subprocess
import sys
import tarfile
import tempfile
import time
from functools import partial
from pathlib import Path

from routedeck.core.text.redaction import StreamRedactor, redact
from tests.core.text.made_up import FORMS, made_up, survives

SAMPLES = 1000
# Most of them handle passwords, tokens or keys, so they are full of lookalikes.
PYPI = ["django==5.1.4", "sqlalchemy==2.0.36", "paramiko==3.5.0", "authlib==1.4.0", "celery==5.4.0"]
NPM = ["express@4.21.2", "axios@1.7.9", "mongoose@8.9.3", "next-auth@4.24.11", "bootstrap@5.3.3"]
SOURCE = {".py", ".js", ".ts", ".css", ".html", ".md", ".rst", ".toml", ".yml", ".yaml", ".json"}
PIECE = 16


def count_misses():
    chance, total = random.Random(2), 0
    for form in FORMS:
        samples = (made_up(form, chance, off_by=chance.randint(-2, 2)) for _ in range(SAMPLES))
        missed = sum(survives(secret, redact(f"see\n{text}\n")) for text, secret in samples)
        total += missed
        print(f"{form:35} {missed:4} of {SAMPLES} missed")
    print(f"{len(FORMS)} forms: {total} of {len(FORMS) * SAMPLES:,} missed\n")


def source_of(package):
    """The text of each source file. None of the package's code is run."""
    with tempfile.TemporaryDirectory() as folder:
        run = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        if package in PYPI:
            only_it = ["--no-deps", "--only-binary", ":all:", "--target", "."]
            run(["uv", "pip", "install", "-q", "--python", sys.executable, *only_it, package])
        else:
            run(["npm", "pack", "--silent", "--ignore-scripts", package])
            with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
                archive.extractall(folder, filter="data")
        paths = (path for path in sorted(Path(folder).rglob("*")) if path.suffix in SOURCE)
        return [path.read_text(errors="replace") for path in paths if path.is_file()]


def masked_lines(text):
    lines = zip(text.split("\n"), redact(text).split("\n"), strict=False)
    before = set(text.split("\n"))
    return [(line, masked) for line, masked in lines if masked not in before]


def count_false_alarms(package, texts, show):
    alarms = [pair for text in texts for pair in masked_lines(text)]
    lines = sum(text.count("\n") for text in texts)
    print(f"{package:35} {len(alarms):4} of {lines:,} lines masked")
    for line, masked in alarms if show else ():
        at = masked.find("[REDACTED")
        print(f"    {line[max(0, at - 50) : at + 50].strip()}")
    return len(alarms), lines


def stream(text):
    redactor = StreamRedactor()
    for at in range(0, len(text), PIECE):
        redactor.feed(text[at : at + PIECE])
    redactor.flush()


def seconds(work, text):
    started = time.process_time()
    work(text)
    return time.process_time() - started


def measure_speed(text):
    for size in (1_000_000, 4_000_000):
        whole, pieces = (seconds(work, text[:size]) for work in (redact, stream))
        each = pieces / (size / PIECE) * 1e6
        print(f"{size:,} characters: {whole:.2f} s whole, {each:.0f} µs for a piece of {PIECE}")


if __name__ == "__main__":
    count_misses()
    sources = {package: source_of(package) for package in PYPI + NPM}
    counts = [count_false_alarms(*source, "--show" in sys.argv) for source in sources.items()]
    print("{:,} of {:,} lines masked\n".format(*map(sum, zip(*counts, strict=True))))
    measure_speed("".join(sources[PYPI[0]]))
