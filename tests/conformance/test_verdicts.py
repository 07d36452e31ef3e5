"""The verdict parser and the loop's decision, against the plugin's."""

import json
import re

import msgspec

from routedeck.core.model.verdicts import read_verdict
from routedeck.core.rules.review_outcome import decide
from tests.conformance.vectors import code_units, hold_to, load, one_letter_per_unit, strings_in

_NAMES = {"onObjective": "on_objective"}


def answers(vector):
    structured, output = (vector["input"].get(name) for name in ("structured", "output"))
    # The engine keeps a structured answer as its JSON text, in place of any other.
    reply = json.dumps(structured) if structured is not None else str(output or "")
    loop, decision, declared = vector["loop"], vector["decision"], vector["verdict"]
    verdict = read_verdict(reply)
    stop = decide(verdict, loop.get("reviewState", "COMPLETED"), loop["cycle"], loop["maxCycles"])
    theirs = declared and {_NAMES.get(k, k): v for k, v in declared.items() if k != "source"}
    ours = json.loads(msgspec.json.encode(verdict))
    if ours:  # The plugin does not follow findings across cycles.
        ours.pop("fixed", None)
        ours["findings"] = [{k: one[k] for k in ("severity", "detail")} for one in ours["findings"]]
    return (
        (ours, stop, stop == "REVISING"),
        (theirs, decision["state"], decision["continue"]),
    )


def nothing_is_cut_or_dropped(vector):
    """The plugin shortens long texts and lists, and drops entries that are not in its form."""
    theirs, declared = vector["verdict"], vector["input"].get("structured")
    if not isinstance(declared, dict):
        return
    if theirs is None:
        if len(code_units(str(declared.get("summary")))) > 2000:
            del declared["summary"]
        return
    if "VERIFIED_WITH_BLOCKER" in theirs["contradictions"]:
        theirs["findings"].append({"severity": "blocker", "detail": "Kept."})
    if theirs["verdict"] == "needs-clarification" and not theirs["contradictions"]:
        theirs["clarifications"] = theirs["clarifications"] or ["Kept?"]
    theirs["summary"] = one_letter_per_unit(theirs["summary"]).strip()
    theirs["normalized"] = []
    declared.update(
        {key: theirs[key] for key in ("summary", "findings", "clarifications", "verified")}
    )


def other_spellings_are_read(vector):
    """The plugin takes no capital, underscore, number for a summary, or comma before a brace."""
    declared, output = (vector["input"].get(name) for name in ("structured", "output"))
    if isinstance(declared, dict):
        if re.search("[A-Z_]", str(declared.get("verdict"))):
            del declared["verdict"]
        if isinstance(declared.get("summary"), int):
            del declared["summary"]
    elif str(output).endswith(",}"):
        vector["input"]["output"] = output[:-1]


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


def a_verdict_may_stand_among_other_json(vector):
    """The plugin reads only the first fence, or from the first brace to the last, and no list."""
    declared, output = (vector["input"].get(name) for name in ("structured", "output"))
    if isinstance(declared, list) or re.match(r'\[{|Use {x}|```json\n{"a":1}', str(output)):
        vector["input"] = {}


DIFFERENCES = [
    white_space_is_pythons,
    nothing_is_cut_or_dropped,
    other_spellings_are_read,
    two_verdicts_that_differ_declare_nothing,
    a_verdict_that_is_declared_twice_must_agree,
    a_verdict_may_stand_among_other_json,
]


def test_verdicts_and_stops_match():
    hold_to(load("verdicts.jsonl"), answers, DIFFERENCES)
