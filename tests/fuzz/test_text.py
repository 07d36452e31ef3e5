"""Redaction, drawable text and the pty screen."""

import re

import pyte
from hypothesis import given
from hypothesis import strategies as st

from routedeck.bridges.common.errors import clause
from routedeck.bridges.health import version_order
from routedeck.bridges.pty.screen import WIDTH, Screen, shown
from routedeck.core.text.redaction import StreamRedactor, redact
from routedeck.core.text.terminal_safe import encodable, spelled_out, terminal_safe
from tests.fuzz.strategies import in_pieces, strung

KNOWN = ["correct horse battery", "审查 认证 流程 12345"]
BODY = "Zq8" * 14
PARTS_OF_SECRETS = [
    *("sk-", "ghp_", "AKIA", "eyJa.", "Bearer ", "api_key", "access-token", BODY, "abcd", "1234"),
    *("-----BEGIN PRIVATE KEY-----", "-----BEGIN ", "-----END PRIVATE KEY-----", "-----", *KNOWN),
    *(
        " ",
        " " * 30,
        "\n",
        "\\n",
        "\t",
        "=",
        " = ",
        ":",
        '"',
        "(",
        ".",
        "。",
        "\x1b[1m",
        "correct ",
    ),
    *("\ud83d", "\ude00", "a b, " * 20),
]
CONTROLS = [
    *("\x1b", "[", "]", "0;", "2J", "m", "P", "\\", "\x07", "\0", "\x9b", "\x9d", "\r", "\n", "\t"),
    *("\b", "a", " ", "审", "\ud83d", "\ude00", "\u202e", "\x7f"),
]
DRAWING = [
    *("a", "bc", " ", "\r", "\b", "\x1b[K", "\x1b[1K", "\x1b[2K", "\x1b[G", "\x1b[3G", "\x1b[2D"),
    *("\x1b[C", "\x1b[0C", "\x1b[1;31m", "\x1b]0;title\x07", "\x1b[?25l"),
]


@given(strung(PARTS_OF_SECRETS), st.data())
def test_a_stream_is_masked_as_the_whole_is(text, data):
    for pieces in data.draw(in_pieces(text)), text:
        redactor = StreamRedactor(KNOWN)
        assert "".join(map(redactor.feed, pieces)) + redactor.flush() == redact(text, KNOWN)


@given(
    strung(PARTS_OF_SECRETS, 6),
    st.sampled_from([" ", "\n", "。", "\x1b[1m", " \\n"]),
    st.sampled_from(["sk-{}", "ghp_{}", "Bearer {}", 'api_key: "{}"', "MY_API_KEY={}"]),
    strung(PARTS_OF_SECRETS, 6),
)
def test_no_surroundings_unmask_a_secret(before, gap, form, after):
    secret = "Secret1" * 4
    assert secret not in redact(f"{before} ,{gap}{form.format(secret)} {after}", KNOWN)


@given(st.integers(340, 420), st.sampled_from("x 审"), st.booleans())
def test_a_shortened_message_holds_no_part_of_a_secret(room, filler, end):
    parts = [f"sk-{BODY}", " " + filler * room + " "]
    short = redact(clause("".join(parts if end else parts[::-1]), end=end))
    assert "Zq" not in short
    assert filler != "审" or short.count("审") > 300


@given(strung(CONTROLS))
def test_drawable_text_is_printable_and_stays_as_it_is(text):
    drawn = terminal_safe(text)
    assert re.sub("[\n\t]", "", drawn).isprintable()
    assert terminal_safe(drawn) == drawn
    assert drawn.count("\n") == text.count("\n")


@given(strung([one for one in CONTROLS if one != "\\"]))
def test_text_for_approval_leaves_nothing_out(text):
    spelled = spelled_out(text)
    assert terminal_safe(spelled) == spelled
    restored = spelled.encode("ascii", "backslashreplace").decode("unicode_escape")
    assert restored == encodable(text).replace("\r\n", "\n")


@given(strung(DRAWING))
def test_a_line_reads_as_on_a_terminal(printed):
    terminal = pyte.Screen(100, 1)
    pyte.Stream(terminal).feed(printed)
    assert shown(printed).rstrip() == terminal.display[0].rstrip()


@given(strung([*DRAWING, "\x1b[99999C", "\x1b[99999G"]))
def test_no_move_takes_the_cursor_past_the_window(printed):
    assert len(shown(printed)) <= WIDTH + len(printed)


@given(strung([*DRAWING, *CONTROLS, "hi\r\n", "you> "]), st.sampled_from([None, "hi"]), st.data())
def test_an_answer_is_the_same_wherever_a_read_ends(printed, echo, data):
    def read(pieces):
        screen = Screen(re.compile("you> "), echo)
        return "".join(map(screen.feed, pieces)), screen.before_prompt()

    assert read(data.draw(in_pieces(printed))) == read([printed])


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12), st.integers(0, 12) | st.none())))
def test_versions_sort_by_number_with_a_release_after_its_candidates(versions):
    def written(version):
        minor, patch, candidate = version
        return f"1.{minor}.{patch}" + ("" if candidate is None else f"-rc.{candidate}")

    in_order = sorted(versions, key=lambda one: (*one[:2], 99 if one[2] is None else one[2]))
    assert sorted(map(written, versions), key=version_order) == list(map(written, in_order))
