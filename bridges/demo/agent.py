"""The scripted demo agent. It uses no model, but it really reads and edits files.

Usage: python -m routedeck.bridges.demo.agent STORE [FLAG…]

The flags are --no-tools, --may-write, --asks, --no-tool-calls and --logged-out.
"""

import difflib
import json
import re
import sys
from pathlib import Path

from routedeck.bridges.demo.scripted_agent import Failure, ScriptedAgent, Turn, answer_probe

_TRUNCATING = "    return int(subtotal(lines) * (1 - discount / 100))\n"
_ROUNDING = "    return (subtotal(lines) * (100 - discount) + 50) // 100\n"
_GUARD = '    if not 0 <= discount <= 100:\n        raise ValueError("a discount is 0 to 100")\n'
_WHY_IT_IS_SHORT = (
    "`total()` multiplies by a float and then calls `int()`, which cuts off the fraction. "
    "So 10% off 991 cents gives 891, where 891.9 should round to **892**. "
    "Whole numbers can do it exactly.\n"
)
_WHY_A_GUARD = "A discount over 100 would have the shop pay the buyer. I will refuse it.\n"
_MD5 = (
    "    # TODO: a fast, unsalted hash is wrong for passwords\n"
    "    return hashlib.md5(password.encode()).hexdigest()\n"
)
_SCRYPT = "    return hashlib.scrypt(password.encode(), salt=salt, n=2**14, r=8, p=5).hex()\n"
_WORD_SECONDS = 0.04
_TOOL_SECONDS = 0.35


def act(turn: Turn) -> None:
    if "--logged-out" in sys.argv:
        raise Failure("Authentication required", -32000)
    if "--no-tool-calls" in sys.argv and "qualification_echo" in turn.prompt:
        turn.say("I would call the tool now.")
    elif answer_probe(turn):
        return
    elif turn.prompt.startswith("Review the work below"):
        _review(turn)
    elif _is_about(turn, r"\bround") and "--may-write" in sys.argv:
        _fix_cart(turn)
    elif _is_about(turn, r"\bmd5\b") and "--may-write" in sys.argv:
        _fix_auth(turn)
    elif "--no-tools" in sys.argv:
        _say(turn, f"A scripted stand-in has no answer to those {len(turn.prompt.split())} words.")
    else:
        _survey(turn)
    turn.usage(len(turn.prompt) // 4 + 900, len(turn.answer) // 4)


def _is_about(turn: Turn, pattern: str) -> bool:
    """Whether the prompt matches. For a revision or second review, earlier prompts count too."""
    continues = turn.prompt.startswith(("Revise the work below", "Review the work below again"))
    prompts = [turn.prompt, *turn.earlier] if continues else [turn.prompt]
    return any(re.search(pattern, prompt, re.IGNORECASE) for prompt in prompts)


def _say(turn: Turn, text: str) -> None:
    for word in re.findall(r"\s*\S+\s*", text):
        turn.say(word)
        turn.pause(_WORD_SECONDS)


def _read(turn: Turn, name: str, seconds: float = _TOOL_SECONDS) -> str:
    with turn.tool("read", name) as output:
        turn.pause(seconds)
        output.append((turn.cwd / name).read_text(errors="replace"))
    return output[0]


def _edit(turn: Turn, name: str, source: str, fixed: str) -> bool:
    if "--asks" in sys.argv and not turn.may_write(name, fixed):
        _say(turn, f"You said no, so {name} stays as it is.")
        return False
    with turn.tool("edit", name) as output:
        turn.pause(_TOOL_SECONDS)
        (turn.cwd / name).write_text(fixed)
        before, after = (text.splitlines(keepends=True) for text in (source, fixed))
        output.append("".join(difflib.unified_diff(before, after, name, name, n=1)))
    return True


def _survey(turn: Turn) -> None:
    """Looks for the prompt's words in the project, and otherwise for TODO notes."""
    slowly = 5.0 if "every" in turn.prompt.lower() else 1.0
    _say(turn, "I am a scripted stand-in, so I can only search. Reading the project.\n")
    names = sorted(path.name for path in turn.cwd.glob("*.py"))[:10]
    lines = [
        (f"{name}:{number}", line.strip())
        for name in names
        for number, line in enumerate(_read(turn, name, slowly).splitlines(), 1)
    ]
    words = re.findall(r"\w{5,}", turn.prompt.lower())
    found = [pair for pair in lines if any(word in pair[1].lower() for word in words)]
    found = found[:8] or [pair for pair in lines if "TODO" in pair[1]]
    _say(
        turn,
        f"{len(found)} places to look at:\n"
        + "".join(f"- **{at}**  `{text}`\n" for at, text in found),
    )


def _fix_cart(turn: Turn) -> None:
    revising = turn.prompt.startswith("Revise the work below")
    _say(turn, "The reviewer has a point.\n" if revising else "Let me see how totals are made.\n")
    source = _read(turn, "cart.py")
    fixed = source.replace(_TRUNCATING, _ROUNDING)
    if revising and _GUARD not in fixed:
        fixed = fixed.replace(_ROUNDING, _GUARD + _ROUNDING)
    if fixed == source:
        return _say(turn, "total() already rounds to the nearest cent. I changed nothing.")
    _say(turn, _WHY_A_GUARD if revising else _WHY_IT_IS_SHORT)
    if not _edit(turn, "cart.py", source, fixed):
        return None
    guard = " A discount outside 0 to 100 is refused." if _GUARD in fixed else ""
    return _say(turn, f"`total()` now rounds to the nearest cent, in whole numbers.{guard}")


def _fix_auth(turn: Turn) -> None:
    source = _read(turn, "auth.py")
    fixed = source.replace(_MD5, _SCRYPT).replace("(password):", "(password, salt):", 1)
    fixed = fixed.replace("password_hash(password):", "password_hash(password, user.salt):")
    if _MD5 not in source:
        _say(turn, "auth.py does not use MD5. I changed nothing.")
        return
    _say(turn, "MD5 is fast and unsalted here. scrypt is in the standard library.\n")
    if _edit(turn, "auth.py", source, fixed):
        _say(turn, "Passwords are now hashed with scrypt, and a salt for each user.")


def _review(turn: Turn) -> None:
    verdict: dict[str, object] = {"verdict": "verified", "onObjective": True}
    can_read = (turn.cwd / "cart.py").exists() and "--no-tools" not in sys.argv
    if can_read and _is_about(turn, r"\bcent\b"):
        _say(turn, "The author says that totals round. I will check the file itself.\n")
        source = _read(turn, "cart.py")
        bugs = {
            "cart.py: total() still cuts off fractions of a cent.": _ROUNDING not in source,
            "cart.py: a discount over 100 makes total() negative.": _GUARD not in source,
        }
        findings = [{"severity": "major", "detail": text} for text, holds in bugs.items() if holds]
        if findings:
            verdict |= {"verdict": "partial", "summary": "Not every total is right yet."}
        else:
            verdict |= {"summary": "Totals round to the cent, and bad discounts are refused."}
            verdict |= {"verified": ["total() in cart.py uses whole numbers only"]}
        verdict["findings"] = findings
    else:
        verdict["summary"] = "A scripted stand-in passes any answer that is not about cart.py."
    _say(turn, f"My verdict:\n```json\n{json.dumps(verdict, indent=2)}\n```")


if __name__ == "__main__":
    ScriptedAgent(act, store=Path(sys.argv[1])).serve()
