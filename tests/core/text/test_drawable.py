from routedeck.core.text.terminal_safe import terminal_safe


def test_escapes_go_and_text_stays():
    assert terminal_safe("a\x1b[2Jb\x1b]0;t\x07c\x00 see [/src/x]") == "abc see [/src/x]"
