import re

from hypothesis import given, settings
from hypothesis import strategies as st

from routedeck.core.model.file_diffs import FileDiff, by_folder, in_parts, size_of

seeded = settings(derandomize=True, deadline=None)
TEXTS = st.lists(st.sampled_from(["\n", "+line\n", "订单" * 90, "x" * 250, "\n@@ -1 +1 @@\n"]))
NAMES = st.lists(st.sampled_from("abcd"), min_size=1, max_size=4).map(lambda p: "/".join(p) + ".o")


@seeded
@given(st.lists(TEXTS.map("".join), max_size=5), st.integers(200, 2000))
def test_parts_hold_every_byte_and_fit(texts, limit):
    parts = in_parts([FileDiff("a.py", text) for text in texts], limit)
    assert all(size_of(part) <= limit for part in parts)
    assert re.sub(r"\['a.py' continues, .*?\]\n", "", "".join(parts)) == "".join(texts)


def test_a_file_that_fits_a_part_is_not_divided():
    files = [FileDiff(name, f"+{name}\n" * 20) for name in "abc"]
    assert in_parts(files, 130) == [files[0].text + files[1].text, files[2].text]


@seeded
@given(st.sets(NAMES, max_size=60), st.integers(1, 20))
def test_a_list_by_folder_is_short_and_counts_every_file(names, most):
    entries = by_folder(names, most)
    assert len(entries) <= most and sum(entries.values()) == len(names)
    assert all(
        name.startswith(tuple(entry.removeprefix("./") for entry in entries)) for name in names
    )


def test_the_fullest_folder_goes_first():
    names = ["notes.log", "out/report.txt", *(f"dist/js/{n}.js" for n in range(50))]
    assert by_folder(names, 5) == {"dist/js/": 50, "notes.log": 1, "out/report.txt": 1}
