"""The architecture page follows the code. test_references.py checks the paths in its text."""

import re

from tests.kit.manual import ROOT, example

PAGE = "development/architecture"
WAY, TREE = (example(PAGE, "", words).text for words in ("▼ socket", "themes/"))


def test_a_requests_way_names_real_files_and_definitions():
    steps = re.findall(r"^(\S+\.py) +(\w+)  ", WAY, re.MULTILINE)
    assert len(steps) == WAY.count(".py")
    for path, name in steps:
        assert re.search(rf"(def|class) {name}\b", (ROOT / path).read_text()), (path, name)


def test_the_tree_has_each_folder_and_no_other():
    shown, parents = set(), []
    for indent, name in re.findall(r"^( *)(\w+)/", TREE, re.MULTILINE):
        parents[len(indent) // 2 :] = [name]
        shown.add("/".join(parents))
    packages = {
        file.parent.relative_to(ROOT).as_posix()
        for top in ("core", "core/engine", "bridges", "themes", "tui")
        for pattern in ("__init__.py", "*/__init__.py")
        for file in (ROOT / top).glob(pattern)
    }
    assert shown == packages
