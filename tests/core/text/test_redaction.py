import json
import random
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from routedeck.core.text.redaction import StreamRedactor, is_secret_variable, redact, secrets_in
from tests.core.text.made_up import FORMS, made_up, survives

LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMN"
KNOWN = ["correct horse battery"]
SECRETS = {
    f"sk-{LETTERS}": LETTERS,
    f"ghp_{LETTERS}": LETTERS,
    "Authorization: Bearer abc123def456": "abc123def456",
    'api_key = "hunter-two-three"': "hunter-two-three",
    '"access_token": "opensesame"': "opensesame",
    json.dumps('api_key = "in-a-finding"'): "in-a-finding",
    json.dumps(json.dumps({"apiKey": "in-json-in-json"})): "in-json-in-json",
    'api_key: str = "with-a-type"': "with-a-type",
    'apiKey\t:= "after-a-tab"': "after-a-tab",
    "'api_key' => 'behind-an-arrow'": "behind-an-arrow",
    "OPENAI_API_KEY=abcd1234efgh": "abcd1234efgh",
    "eyJhbGciOi.eyJzdWIiOi.c2lnbmF0dXJl": "c2lnbmF0dXJl",
    "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIB\nAQEAv5Zq\n-----END RSA PRIVATE KEY-----": "AQEAv5",
    KNOWN[0]: "horse",
    "DB_PASS" + "WORD=letmein": "letmein",
    "DB_PASS" + "WORD=my_dog_rex": "dog",
    "SECRET_" + "KEY=insecure-a8b(x1y2z3&q4r5": "q4r5",
    "pass" + "word: hunter2": "hunter2",
    "amqp://app:" + "p@ssw0rd@queue": "ssw0rd",
    "hf_" + "madeup" + "d" * 28: "ddd",
    f"\x1b[01;31m\x1b[Ksk-{LETTERS}": LETTERS,
    f"\x1b[1mghp_{LETTERS}": LETTERS,
    f'"one\\nsk-{LETTERS}"': LETTERS,
}
HARMLESS = [
    '"pbkdf2-password": "^1.2.1",',
    "POLICY_CREATE_SECRET = 0x00000020",
    "cancelToken: defaultToConfig2,",
    "const DATA_API_KEY = '.data-api'",
    "risk-assessment-of-the-module",
    "api_key = settings.api_key",
    "def connect(api_key: str = None, secret_key: string_type):",
    "api_key = get_key_v2(name)",
    'api_key=os.environ["OPENAI_API_KEY"]',
    "Bearer authentication is described below.",
    "task-0123456789abcdef0123",
    '<div class="sk-fading-circle-container sk-circle12">',
    'client = Client(api_key="your-api-key-here")',
    "OPENAI_API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxx",
    "DB_PASSWORD=changeme",
    "DB_PASSWORD=${DB_PASSWORD} TOKEN=$GITHUB_TOKEN",
    "password: {{ vault_password }}",
    "postgres://user:password@localhost:5432/db https://host:8080/a@b",
    "password = settings.password",
    "connect(password=password2, secret=sha256_secret)",
    'SECRET_KEY=env("SECRET_KEY")',
    "private_key: RSAPrivateKey = Ed25519PrivateKey.generate()",
    '{"password": "Enter it again", "max_tokens": 4096, "token": "punctuation"}',
    'PASSWORD_FIELD = "db_password"; api_key = "OPENAI_API_KEY"',
    "The password is wrong. Password: required",
    "docker run -u 1000:1000 --password-stdin",
    "hf_hub_download_with_retries npm_config_registry_mirror_url",
    "PWD=/home/me/project3 a [REDACTED:key] b",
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


@pytest.mark.parametrize("form", FORMS)
def test_each_common_form_is_masked_also_when_its_length_is_off(form):
    for off_by in (0, -2, 3):
        text, secret = made_up(form, random.Random(1), off_by=off_by)
        whole = redact(f"see {text} and on")
        assert not survives(secret, whole)
        assert whole.endswith(" and on")
        assert streamed(f"see {text} and on") == whole == redact(whole)


def test_a_masked_password_hides_no_second_command():
    assert redact("echo pass" + 'word=\\"a1;./run|sh\\"').count(";") == 1
    assert redact("DB_PASS" + "WORD=hunter2;reboot").endswith(";reboot")


@pytest.mark.parametrize("text", HARMLESS)
def test_code_and_prose_are_spared(text):
    assert redact(text) == streamed(text) == text


MADE_UP = [made_up(form, random.Random(1))[0] for form in FORMS]


@given(
    st.lists(
        st.sampled_from([*SECRETS, *HARMLESS, *MADE_UP, " ", "\n", "。", '"', "bearer ", "key"])
    ),
    st.data(),
)
def test_any_split_gives_what_the_whole_gives(parts, data):
    text = "".join(parts)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)))))
    pieces = [text[start:stop] for start, stop in zip([0, *cuts], [*cuts, len(text)], strict=True)]
    assert streamed(pieces) == redact(text, KNOWN)


KEY_LINES = [f"MIIE{LETTERS}/+0", f"9+{LETTERS[::-1]}", "c2hvcnQgbGFzdCBsaW5l=="]
PEM = ["-----BEGIN RSA PRIVATE KEY-----", *KEY_LINES, "-----END RSA PRIVATE KEY-----"]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(f"{number}\t{line}" for number, line in enumerate(PEM, 1)),
        "\n".join(f"keys/a.pem:{number}:{line}" for number, line in enumerate(PEM, 1)),
        "\n".join(f"-{line}" for line in PEM),
        " +\n".join(f'  "{line}\\n"' for line in PEM),
        json.dumps({"private_key": "\n".join(PEM)}),
        "\n".join([PEM[0], "Proc-Type: 4,ENCRYPTED", f"DEK-Info: AES,{'0' * 32}", "", *PEM[1:]]),
        "\n".join(PEM).replace("RSA PRIVATE KEY", "PGP PRIVATE KEY BLOCK"),
    ],
    ids=["read", "grep", "diff", "code", "json", "encrypted", "pgp"],
)
def test_a_private_key_is_masked_whatever_stands_between_its_lines(text):
    whole = redact(text)
    assert not any(line[:8] in whole or line[-8:] in whole for line in KEY_LINES)
    assert streamed(text) == whole


def test_masking_a_private_key_breaks_no_json_and_hides_no_command():
    assert json.loads(redact(json.dumps(["\n".join(PEM)])))[0].endswith(f"]\n{PEM[-1]}")
    assert "; rm -r src; #" in redact(f"echo {PEM[0]}; rm -r src; #{KEY_LINES[0]}")


def test_a_secret_is_masked_in_a_stream_that_has_no_spaces():
    for lead in range(16_340, 16_390, 7):
        text = "," * lead + f"sk-{LETTERS}" + "," * 20
        assert streamed([text[:16_300], *text[16_300:]]) == redact(text)


@pytest.mark.parametrize(
    "lead", ["api_key=", "bearer ", "1meyJ", "-eyJ", "sk-a-", "://a:", "-u a:"]
)
def test_a_row_of_starts_takes_linear_time(lead):
    def seconds(count):
        started = time.process_time()
        assert streamed([lead * count]) == redact(lead * count)
        return time.process_time() - started

    assert seconds(20_000) < 30 * seconds(2_000) + 0.1


def test_half_an_emoji_waits_for_the_other_half():
    assert streamed(["a \ud83d", "\ude00 b \ud83d"]) == "a 😀 b \ufffd"


def test_only_long_values_of_secret_variables_count_as_known():
    env = {
        "MY_KEY": "x" * 12 + "\n",
        "SHORT_KEY": "dummy",
        "SSH_KEY": "/a/long/path/to/it",
        "TERM": "y" * 20,
        "POSTGRES_PASSWORD": "postgres",
        "DATABASE_URL": "postgres://app:" + "hunter2ab@db",
    }
    assert secrets_in(env) == ("x" * 12, "hunter2ab")


def test_a_variable_is_secret_by_its_name_or_its_value():
    names = "PGPASSWORD MYSQL_PWD AWS_SECRET_ACCESS_KEY GH_TOKEN SECRET_KEY_BASE SSHPASS API_KEY_2"
    secret = dict.fromkeys([*names.split(), "npm_config__authToken"], "pw")
    secret |= {"DATABASE_URL": "postgres://app:" + "pw@db/prod", "ANY": f"ghp_{LETTERS}"}
    secret |= {"AWS_SECRET_KEY": f"/{LETTERS[:39]}"}
    names = "PWD OLDPWD TOKENIZERS_PARALLELISM MAX_TOKENS GIT_CONFIG_KEY_0 MONKEY SSH_ASKPASS"
    plain = dict.fromkeys(names.split(), "value")
    plain |= {"SSH_AUTH_SOCK": "/tmp/agent", "GOOGLE_APPLICATION_CREDENTIALS": "/etc/a.json"}
    plain |= {"DATABASE_URL": "postgres://app@db:5432/prod", "API_KEY": "", "USE_AUTH": "true"}
    assert [name for name, value in secret.items() if not is_secret_variable(name, value)] == []
    assert [name for name, value in plain.items() if is_secret_variable(name, value)] == []
