import pytest
from hypothesis import given
from hypothesis import strategies as st

from routedeck.core.text.drawable import drawable
from routedeck.core.text.redaction import StreamRedactor, redact, secrets_in

LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMN"
KNOWN = ["correct horse battery"]
SECRETS = {
    f"sk-{LETTERS}": LETTERS,
    f"ghp_{LETTERS}": LETTERS,
    "Authorization: Bearer abc123def456": "abc123def456",
    'api_key = "hunter-two-three"': "hunter-two-three",
    '"access_token": "opensesame"': "opensesame",
    "OPENAI_API_KEY=abcd1234efgh": "abcd1234efgh",
    "eyJhbGciOi.eyJzdWIiOi.c2lnbmF0dXJl": "c2lnbmF0dXJl",
    "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIB\nAQEAv5Zq\n-----END RSA PRIVATE KEY-----": "AQEAv5",
    KNOWN[0]: "horse",
}
HARMLESS = [
    "risk-assessment-of-the-module",
    "api_key = settings.api_key",
    "api_key = get_key_v2(name)",
    'api_key=os.environ["OPENAI_API_KEY"]',
    "Bearer authentication is described below.",
    "task-0123456789abcdef0123",
]


def streamed(pieces):
    redactor = StreamRedactor(KNOWN)
    return "".join(map(redactor.feed, pieces)) + redactor.flush()


@pytest.mark.parametrize(("text", "secret"), SECRETS.items())
def test_a_secret_is_masked_wherever_it_is_split(text, secret):
    text = f"密钥 {text} and on"
    whole = redact(text, KNOWN)
    assert secret not in whole
    assert whole.endswith(" and on")
    for at in range(len(text)):
        assert streamed([text[:at], text[at:]]) == whole
    assert streamed(text) == whole


@pytest.mark.parametrize("text", HARMLESS)
def test_code_and_prose_are_spared(text):
    assert redact(text) == streamed(text) == text


@given(
    st.lists(st.sampled_from([*SECRETS, *HARMLESS, " ", "\n", "。", '"', "bearer ", "key"])),
    st.data(),
)
def test_any_split_gives_what_the_whole_gives(parts, data):
    text = "".join(parts)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)))))
    pieces = [text[start:stop] for start, stop in zip([0, *cuts], [*cuts, len(text)], strict=True)]
    assert streamed(pieces) == redact(text, KNOWN)


def test_half_an_emoji_waits_for_the_other_half():
    assert streamed(["a \ud83d", "\ude00 b \ud83d"]) == "a 😀 b \ufffd"


def test_only_long_values_of_secret_variables_count_as_known():
    env = {
        "MY_KEY": "x" * 12,
        "SHORT_KEY": "dummy",
        "SSH_KEY": "/a/long/path/to/it",
        "TERM": "y" * 20,
    }
    assert secrets_in(env) == ("x" * 12,)


@given(st.text(st.sampled_from("\x1b[]0;2J\x07\x00\x9b\rab\ud83d\u202e\n")))
def test_drawable_text_holds_no_control(text):
    assert drawable(text).replace("\n", "").isprintable()


def test_escapes_go_and_text_stays():
    assert drawable("a\x1b[2Jb\x1b]0;t\x07c\x00 see [/src/x]") == "abc see [/src/x]"
