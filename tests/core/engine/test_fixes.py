"""Fixes as command lines, over the socket, and in the record."""

import shlex
from typing import get_args

import msgspec
import pytest
from typer.main import get_command

from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Action, Fix, Hint, option
from routedeck.core.ipc.protocol import Reply
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.requests import Forget, StartReview
from routedeck.tui.commands.app import app


def test_every_action_is_a_command():
    for action in set(get_args(Action)) - {"repeat", "edit"}:
        command = get_command(app)
        for word in str(Fix(action)).split()[1:]:
            command = command.commands[word]
        assert not hasattr(command, "commands"), action


@pytest.mark.parametrize(
    ("fix", "line"),
    [
        (Fix("send", "job", {"text": None}), 'routedeck send job "…"'),
        (Fix("plan_retry", "audit", {"stage": "a b"}), "routedeck plan retry audit 'a b'"),
        (
            Fix("review", "job", {"no_check": True, "check": None}),
            "routedeck review job --no-check --check …",
        ),
        (Fix.of("attest", "one", {"by": None, "domain": False}), "routedeck attest one --by NAME"),
        (option("probe", ("image", "readonly")), "--probe image --probe readonly"),
    ],
)
def test_a_fix_is_worded_as_a_command_line(fix, line):
    assert str(fix) == line


def test_the_users_text_stays_one_word_of_the_command():
    text = 'a\'; $(touch ran) "b" --force\n{}'
    assert shlex.split(str(Fix("review", text, {"check": (text,)})))[2:] == [text, "--check", text]


def test_fixes_cross_the_socket_and_an_earlier_engine_may_send_none():
    fixes = Fix("qualify", "one", {"probe": ("image",)}), Fix("attest", "one", {"by": None})
    sent = Refusal("NO", "No.", Hint.of(fixes[0], " && ", fixes[1]), {"more": 1})
    reply = msgspec.json.decode(Reply.of(sent).line(), type=Reply)
    for expected in (fixes, ()):
        with pytest.raises(Refusal) as raised:
            reply.raise_problem()
        assert (raised.value.advice, raised.value.details) == ((sent.hint, expected), {"more": 1})
        reply.problem.pop("fix", None)


async def test_a_stored_fix_is_masked_and_forgotten_like_its_hint(shop):
    secret = "sk-ant-api03-" + "Zq7" * 12
    await shop.delegate("job", "edit")
    await shop.write("new")
    await shop.ended("job")
    await shop.request(StartReview(id="rev", subject="job", cycles=1, objective=f"zqmark {secret}"))
    await shop.declare("failed")
    row = await shop.ended("rev")
    (fix,) = row.fix
    assert (fix.action, fix.target) == ("review", "job")
    assert fix.options["objective"].startswith("zqmark [REDACTED")

    await shop.request(Forget(id="job", force=True))
    assert shop.journal.get(Review, "rev").fix == ()
    assert "zqmark" not in "".join(shop.journal.database.iterdump())
