from hypothesis import given
from hypothesis import strategies as st

from routedeck.core.views.rows import TranscriptEntry
from routedeck.tui.display.layout.text import Paragraph, Span, fit, paragraphs, span, width_of, wrap
from routedeck.tui.display.transcript.lines import TranscriptText

FAMILY = "👨\u200d👩\u200d👧"
PIECES = [
    "a",
    "word",
    " ",
    "   ",
    "审",
    "查认证",
    "🔍",
    FAMILY,
    "e\u0301",
    "❤\ufe0f",
    "[b]",
    "x" * 30,
]
texts = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
lines = st.lists(st.builds(Span, texts, st.sampled_from(["plain", "dim", "ok"])), max_size=4)


def ink(line):
    """Each visible character with its tone."""
    return [(character, tone) for text, tone in line for character in text if character != " "]


@given(lines, st.integers(0, 12), st.integers(2, 60))
def test_wrapping_loses_and_doubles_nothing_and_fits(body, hang, room):
    lead = [Span("#" * hang, "accent")]
    wrapped = list(wrap(Paragraph(body, lead), hang + room))
    assert [one for line in wrapped for one in ink(line)] == ink([*lead, *body])
    assert max(map(width_of, wrapped)) <= hang + room
    whole = sum(part.text.count(FAMILY) for line in wrapped for part in line)
    assert whole == sum(part.text.count(FAMILY) for part in body)


@given(lines, st.integers(1, 40))
def test_a_lead_wider_than_the_pane_hides_nothing(body, width):
    wrapped = list(wrap(Paragraph(body, [Span("label".ljust(24), "dim")]), width + 5))
    assert [one for line in wrapped for one in ink(fit(line, width + 5))][5:] == ink(body)


@given(lines, st.integers(0, 80), st.booleans())
def test_fitting_gives_the_width_and_marks_any_cut(line, width, right):
    fitted = fit(line, width, right=right)
    assert width_of(fitted) == width
    if width_of(line) <= width:
        assert ink(fitted) == ink(line)
    elif width:
        *kept, last = ink(fitted)
        assert last[0] == "…"
        assert kept == ink(line)[: len(kept)]


@given(st.text(st.characters(max_codepoint=0x2100) | st.characters(categories=["Cs"])))
def test_no_control_or_line_break_is_left_in_a_span(text):
    for part in [span(text), *(part for one in paragraphs(text) for part in one.body)]:
        assert not any(ord(one) < 32 or 127 <= ord(one) < 160 for one in part.text)
        assert part.text.encode().decode() == part.text


@given(st.lists(st.sampled_from([*PIECES, "\n", "\x1b[2J"])).map("".join), st.data())
def test_a_stream_reads_the_same_however_it_is_cut(text, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=6)))
    pieces = [text[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]

    def shown(parts):
        transcript = TranscriptText()
        return [
            *transcript.add(TranscriptEntry("text", part) for part in parts),
            *transcript.finish(),
        ]

    assert [one.body for one in shown(pieces)] == [one.body for one in shown([text])]
