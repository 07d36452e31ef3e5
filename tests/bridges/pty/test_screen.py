import re

from routedeck.bridges.pty.screen import Screen


def test_it_does_not_matter_where_a_read_ends():
    printed = (
        "hi\r\n\x1b[1;31ma\x1b[2Jb\x1b]0;t\x07c\x00\r\n|\r/\r\x1b[Kyou> x\r\nend\x1b[1myou> \x1b[0m"
    )
    for cut in range(len(printed)):
        screen = Screen(re.compile("you> "), echo="hi")
        assert screen.feed(printed[:cut]) + screen.feed(printed[cut:]) == "abc\nyou> x\n"
        assert screen.before_prompt() == "end"


def test_neither_an_echo_nor_the_middle_of_a_line_is_an_anchored_prompt():
    screen = Screen(re.compile("(?i)^YOU>"), echo="you>")
    screen.feed("you>")
    assert screen.before_prompt() is None
    screen.feed("\r\nsee you> ")
    assert screen.before_prompt() is None
    screen.feed("\r\nyou> ")
    assert screen.before_prompt() == ""
