"""The scripted demo agent. It uses no model, but it really reads and edits files.

Usage: python -m routedeck.bridges.demo.agent FOLDER PACE NAME [--no-tools] [--may-write] [--asks]

As an author, atlas misses one case and birch breaks a test. dune is logged out.
"""

import difflib
import json
import re
import sys
from pathlib import Path
from typing import NamedTuple

from routedeck.bridges.demo.cues import wait_for_cue
from routedeck.bridges.demo.scripted_agent import Failure, ScriptedAgent, Turn, answer_probe

_WORD_SECONDS = 0.07
_TOOL_SECONDS = 0.6

_TRUNCATING = "    return int(subtotal(lines) * (1 - discount / 100))\n"
_ROUNDING = "    return (subtotal(lines) * (100 - discount) + 50) // 100\n"
_EACH_PRICE = (
    "    rate = 1 - discount / 100\n    return sum(round(p * rate) * n for p, n in lines)\n"
)
_GUARD = '    if not 0 <= discount <= 100:\n        raise ValueError("a discount is 0 to 100")\n'
_ROUNDING_TEST = """
    def test_nearest_cent(self):
        self.assertEqual(total([(991, 1)], discount=10), 892)
"""
_GUARD_TEST = """
    def test_discount_over_100(self):
        self.assertRaises(ValueError, total, [(100, 1)], 150)
"""
_MD5 = (
    "    # TODO: a fast, unsalted hash is wrong for passwords\n"
    "    return hashlib.md5(password.encode()).hexdigest()\n"
)
_SCRYPT = "    return hashlib.scrypt(password.encode(), salt=salt, n=2**14, r=8, p=5).hex()\n"


class _Arguments(NamedTuple):
    folder: Path
    pace: float
    name: str
    flags: list[str]


class _Denied(Exception):
    pass


def _given() -> _Arguments:
    _, folder, pace, name, *flags = sys.argv
    return _Arguments(Path(folder), float(pace), name, flags)


def act(turn: Turn) -> None:
    if _given().name == "dune":
        raise Failure("Authentication required", -32000)
    if answer_probe(turn):
        return
    try:
        _work(turn)
    except _Denied as denied:
        _say(turn, str(denied))
    turn.usage(len(turn.prompt) // 4 + 900, len(turn.answer) // 4)


def _work(turn: Turn) -> None:
    if "--no-tools" in _given().flags and not _is_review(turn):
        _say(turn, f"A scripted stand-in has no answer to those {len(turn.prompt.split())} words.")
    elif _is_review(turn):
        _review(turn)
    elif "--may-write" in _given().flags and _is_about(turn, r"\bround"):
        (_round_each_price if _given().name == "birch" else _round_total)(turn)
    elif "--may-write" in _given().flags and _is_about(turn, r"\bmd5\b"):
        _replace_md5(turn)
    else:
        _survey(turn)


def _is_review(turn: Turn) -> bool:
    return turn.prompt.startswith("Review the work below")


def _is_revision(turn: Turn) -> bool:
    return turn.prompt.startswith(("Revise the work below", "A reviewer found these problems"))


def _is_about(turn: Turn, pattern: str) -> bool:
    """Whether the prompt matches. For a revision or second review, earlier prompts count too."""
    continues = _is_revision(turn) or _is_review(turn)
    prompts = [turn.prompt, *turn.earlier] if continues else [turn.prompt]
    return any(re.search(pattern, prompt, re.IGNORECASE) for prompt in prompts)


def _say(turn: Turn, text: str) -> None:
    for word in re.findall(r"\s*\S+\s*", text):
        turn.say(word)
        turn.pause(_WORD_SECONDS * _given().pace)


def _read(turn: Turn, name: str) -> str:
    with turn.tool("read", name) as output:
        turn.pause(_TOOL_SECONDS * _given().pace)
        output.append((turn.cwd / name).read_text(errors="replace"))
    return output[0]


def _edit(turn: Turn, name: str, fixed: str) -> None:
    if "--asks" in _given().flags and not turn.may_write(name, fixed):
        raise _Denied(f"You said no, so {name} stays as it is.")
    with turn.tool("edit", name) as output:
        turn.pause(_TOOL_SECONDS * _given().pace)
        source = (turn.cwd / name).read_text(errors="replace")
        (turn.cwd / name).write_text(fixed)
        before, after = (text.splitlines(keepends=True) for text in (source, fixed))
        output.append("".join(difflib.unified_diff(before, after, name, name, n=1)))


def _add_test(turn: Turn, test: str) -> None:
    _edit(turn, "test_cart.py", (turn.cwd / "test_cart.py").read_text(errors="replace") + test)


def _survey(turn: Turn) -> None:
    """Looks for the prompt's words in the project, and otherwise for TODO notes."""
    _say(turn, "I am a scripted stand-in, so I can only search. Reading the project.\n")
    names = sorted(path.name for path in turn.cwd.glob("*.py"))[:10]
    lines = [
        (f"{name}:{number}", line.strip())
        for name in names
        for number, line in enumerate(_read(turn, name).splitlines(), 1)
    ]
    words = re.findall(r"\w{5,}", turn.prompt.lower())
    found = [pair for pair in lines if any(word in pair[1].lower() for word in words)]
    found = found[:8] or [pair for pair in lines if "TODO" in pair[1]]
    _say(
        turn,
        f"{len(found)} places to look at:\n"
        + "".join(f"- **{at}**  `{text}`\n" for at, text in found),
    )


def _round_total(turn: Turn) -> None:
    if _is_revision(turn):
        wait_for_cue(_given().folder, "revise")
    else:
        _say(turn, "Let me see how totals are made.\n")
    source = _read(turn, "cart.py")
    if _TRUNCATING in source:
        _say(turn, "`int()` cuts off the fraction: 10% off 991 cents gives 891, not **892**.\n")
        _edit(turn, "cart.py", source.replace(_TRUNCATING, _ROUNDING))
        _add_test(turn, _ROUNDING_TEST)
        _say(turn, "`total()` now rounds to the nearest cent, in whole numbers.")
    elif _is_revision(turn) and _ROUNDING in source and _GUARD not in source:
        _say(turn, "The reviewer is right: the shop would pay the buyer.\n")
        _edit(turn, "cart.py", source.replace(_ROUNDING, _GUARD + _ROUNDING))
        _add_test(turn, _GUARD_TEST)
        _say(turn, "A discount outside 0 to 100 is now refused, and a test covers it.")
    else:
        _say(turn, "I see nothing to change in `total()`.")


def _round_each_price(turn: Turn) -> None:
    if _is_revision(turn):
        wait_for_cue(_given().folder, "revise")
        return _say(turn, "I still think that each price should be rounded. I changed nothing.")
    _say(turn, "I will start with the cart.\n")
    source = _read(turn, "cart.py")
    if _TRUNCATING not in source:
        return _say(turn, "I see nothing to change in `total()`.")
    _say(turn, "The simplest fix is to round each discounted price, and then add them up.\n")
    _edit(turn, "cart.py", source.replace(_TRUNCATING, _EACH_PRICE))
    return _say(turn, "Done. Every total is now correct.")


def _replace_md5(turn: Turn) -> None:
    used_up = _given().folder / "quota-used-up"
    if _given().name == "atlas" and not used_up.exists():
        wait_for_cue(_given().folder, "limit")
        used_up.touch()  # Only once, so that a new probe lifts the limit for good.
        raise Failure("You have reached your usage limit", 429)
    source = _read(turn, "auth.py")
    if _MD5 not in source:
        return _say(turn, "auth.py does not use MD5. I changed nothing.")
    _say(turn, "MD5 is fast and unsalted here. scrypt is in the standard library.\n")
    fixed = source.replace(_MD5, _SCRYPT).replace("(password):", "(password, salt):", 1)
    _edit(turn, "auth.py", fixed.replace("hash(password):", "hash(password, user.salt):"))
    return _say(turn, "Passwords are now hashed with scrypt, and a salt for each user.")


def _review(turn: Turn) -> None:
    wait_for_cue(_given().folder, "review-again" if turn.earlier else "review")
    verdict: dict[str, object] = {"verdict": "verified", "onObjective": True}
    can_read = (turn.cwd / "cart.py").exists() and "--no-tools" not in _given().flags
    if can_read and _is_about(turn, r"\bround"):
        findings = _findings(_read(turn, "cart.py"))
        summary = "Not every total is right yet." if findings else "Totals round to the cent."
        verdict |= {"summary": summary, "findings": findings}
        if findings:
            verdict["verdict"] = "partial"
        else:
            earlier = turn.prompt.partition("These earlier findings are open")[2]
            verdict["fixed"] = re.findall(r"[\w-]+\.\d+\b", earlier.partition("</")[0])
    else:
        verdict["summary"] = "A scripted stand-in passes any work that is not about rounding."
    _say(turn, f"My verdict:\n```json\n{json.dumps(verdict)}\n```")


def _findings(source: str) -> list[dict[str, object]]:
    problems = {
        _TRUNCATING: "This still cuts off fractions of a cent.",
        _EACH_PRICE: "Rounding each price adds up the errors.",
    }
    if _GUARD not in source:
        problems[_ROUNDING] = "A discount over 100 makes the total negative."
    return [
        {"severity": "major", "detail": detail, "file": "cart.py", "line": line}
        for code, detail in problems.items()
        if code in source and (line := source.count("\n", 0, source.index(code) + len(code)))
    ]


if __name__ == "__main__":
    ScriptedAgent(act, store=_given().folder / "sessions").serve()
