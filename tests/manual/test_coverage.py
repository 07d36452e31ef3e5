"""No example goes unchecked."""

import importlib
import re

from tests.kit.manual import NOT_RUN, PAGES, ROOT, TAKEN, blocks, example

example("development/architecture", "", "──requests──▶")  # a drawing, with nothing to run


def test_every_block_is_taken_by_a_test_or_cannot_run():
    for file in (ROOT / "tests").rglob("*.py"):
        if re.search(r"from tests\.kit\b.*\bmanual\b", file.read_text()):
            importlib.import_module(".".join(file.relative_to(ROOT).with_suffix("").parts))
    unchecked = [
        f"{PAGES[page].relative_to(ROOT)}:{block.line}"
        for page in PAGES
        for block in blocks(page)
        if block not in TAKEN and (block.language != "sh" or block.script)
    ]
    assert not unchecked, "take each with `example` of tests/kit/manual.py, in a test that runs it"


def test_no_excuse_outlives_its_line():
    lines = [line for page in PAGES for one in blocks(page) for line in one.text.splitlines()]
    assert [start for start in NOT_RUN if not any(one.startswith(start) for one in lines)] == []
