from hypothesis import given
from hypothesis import strategies as st

from routedeck.core.model.sort_key import lineage, sort_key, sort_key_under
from routedeck.core.views.listing import InMemoryListing, MergedListing, index_of
from routedeck.core.views.rows import Row

# Few times, so that many rows share one.
entries = st.lists(st.tuples(st.integers(0, 9), st.booleans(), st.booleans()), max_size=40)


def row_at(where, key="x"):
    return Row(id=key, key=key, source="local", place=where)


def listings(made):
    """The merged listing, and the plain sorted list that it must equal."""
    sides = {True: [], False: []}
    for number, (created, active, side) in enumerate(made):
        sides[side].append(row_at(sort_key(created, f"k{number}", active=active), f"k{number}"))
    first, second = (sorted(side, key=lambda row: row.place) for side in sides.values())
    return MergedListing(InMemoryListing(first), InMemoryListing(second)), sorted(
        first + second, key=lambda row: row.place
    )


@given(entries, st.integers(0, 45), st.integers(0, 45))
def test_any_window_is_that_of_the_sorted_whole(made, start, count):
    merged, whole = listings(made)
    assert len(merged) == len(whole)
    assert merged.rows(start, start + count) == whole[start : start + count]
    assert merged.places(start, start + count) == [row.place for row in whole[start:][:count]]


@given(entries)
def test_a_row_is_found_even_after_it_started_or_finished(made):
    merged, whole = listings(made)
    for number, (created, active, _) in enumerate(made):
        as_it_was = row_at(sort_key(created, f"k{number}", active=not active))
        assert whole[index_of(merged, as_it_was)].key == f"k{number}"
    assert [index_of(merged, row) for row in whole] == list(range(len(whole)))
    assert index_of(merged, row_at(sort_key(5, "gone", active=True))) is None


def test_unfinished_first_then_newest_with_children_below_their_parent():
    busy, new, old = (
        sort_key(1, "a", active=True),
        sort_key(9, "a", active=False),
        sort_key(2, "a", active=False),
    )
    first, second = sort_key_under(new, 10, "z"), sort_key_under(new, 11, "b")
    grandchild = sort_key_under(first, 12, "c")
    in_order = [busy, new, first, grandchild, second, sort_key(9, "a-2", active=False), old]
    assert sorted(in_order) == in_order
    assert lineage(grandchild) == [new, first, grandchild]
