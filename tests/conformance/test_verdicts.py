"""The verdict parser and the loop's decision, against the plugin's."""

import json
import re

import msgspec

from routedeck.core.rules.stops import decide
from routedeck.core.rules.verdicts import read_verdict
from tests.conformance.vectors import hold_to, load, one_letter_per_unit, strings_in

_NAMES = {"onObjective": "on_objective"}


def answers(vector):
    structured, output = (vector["input"].get(name) for name in ("structured", "output"))
    # The engine keeps a structured answer as its JSON text, in place of any other.
    reply = json.dumps(structured) if structured is not None else str(output or "")
    loop, decision, declared = vector["loop"], vector["decision"], vector["verdict"]
    verdict = read_verdict(reply)
    stop = decide(verdict, loop.get("reviewState", "COMPLETED"), loop["cycle"], loop["maxCycles"])
    theirs = declared and {_NAMES.get(k, k): v for k, v in declared.items() if k != "source"}
    return (
        (json.loads(msgspec.json.encode(verdict)), stop, stop == "REVISING"),
        (theirs, decision["state"], decision["continue"]),
    )


def lengths_count_characters(vector):
    """JavaScript counts two for an emoji, and may cut one in half."""
    vector.update(strings_in(vector, one_letter_per_unit))


def white_space_is_pythons(vector):
    """JavaScript trims U+FEFF too, and keeps U+001C to U+001F and U+0085."""
    both_agree = {0xFEFF: " "} | dict.fromkeys([0x1C, 0x1D, 0x1E, 0x1F, 0x85], "_")
    vector.update(strings_in(vector, lambda text: text.translate(both_agree)))


def two_verdicts_that_differ_declare_nothing(vector):
    """The plugin takes the first fence, which may quote what the author planted."""
    parts = str(vector["input"].get("output")).split("```")
    if len(parts) > 3:
        vector["input"]["output"] = "```".join([*parts[:2], ""])


def a_verdict_that_is_declared_twice_must_agree(vector):
    """Of a key that stands twice, the plugin takes the last."""
    if isinstance(output := vector["input"].get("output"), str):
        twice = r'^{"verdict":"\w+",(?=.*"verdict":)'
        vector["input"]["output"] = re.sub(twice, "{", output)


def a_verdict_may_follow_quoted_json(vector):
    """The plugin reads only the first fence."""
    if '{"a":1}' in (output := str(vector["input"].get("output"))):
        vector["input"]["output"] = output.rpartition("```")[0] + "```"


def a_blocker_counts_in_any_case(vector):
    """The plugin drops a "Blocker" as malformed, and calls the work verified."""
    vector.update(strings_in(vector, lambda text: "unknown" if text == "Blocker" else text))


DIFFERENCES = [
    lengths_count_characters,
    white_space_is_pythons,
    two_verdicts_that_differ_declare_nothing,
    a_verdict_that_is_declared_twice_must_agree,
    a_verdict_may_follow_quoted_json,
    a_blocker_counts_in_any_case,
]


def test_verdicts_and_stops_match():
    hold_to(load("verdicts.jsonl"), answers, DIFFERENCES)
