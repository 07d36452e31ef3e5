"""What is read out of a model's reply."""

import json

import msgspec
from hypothesis import example, given
from hypothesis import strategies as st

from routedeck.core.model.verdicts import read_verdict
from routedeck.core.rules.batch_results import read_result
from routedeck.core.rules.prompts import condensed
from routedeck.core.rules.review_outcome import decide
from routedeck.core.text.json_in_text import every_json_in, json_in
from tests.fuzz.strategies import TEXT, WIRE_JUNK, documents, mistyped, mutated, strung

VERDICT = {
    "verdict": "failed",
    "onObjective": True,
    "summary": "No.",
    "findings": [{"severity": "blocker", "detail": "It crashes."}],
    "clarifications": ["Which one?"],
    "verified": ["It builds."],
}
RESULT = {
    "status": "partial",
    "summary": "Half.",
    "findings": [{"detail": "A", "evidence": "a.py:1"}],
    "uncertainties": ["B"],
}
FRAGMENTS = ["```", "```json\n", "{", "}", "[", "]", '"a"', ":", ",", "1e999", '"\\ud83d"', "\n"]
OBJECTS = st.dictionaries(TEXT, documents(st.none() | st.integers() | TEXT, TEXT), max_size=3)


@given(OBJECTS, st.sampled_from(["{}", "```json\n{}\n```", "Here: {} Done.", "So:\n```\n{}```"]))
def test_an_object_is_found_in_any_of_its_usual_wrappings(value, wrapping):
    assert json_in(wrapping.format(json.dumps(value, ensure_ascii=False))) == value


@given(strung(FRAGMENTS, 5))
def test_what_a_string_holds_is_only_text(inner):
    value = {"answer": f"```{inner}``` or ```[]```"}
    assert list(every_json_in(json.dumps(value))) == [value]


@given(strung(FRAGMENTS) | st.sampled_from(WIRE_JUNK).map(lambda value: json.dumps([value])))
def test_whatever_is_found_is_strict_json(reply):
    for value in every_json_in(reply):
        assert msgspec.json.decode(msgspec.json.encode(value)) == value


@given(
    mutated(VERDICT | {"verdict": "verified", "findings": []}, [*WIRE_JUNK, VERDICT["findings"]])
)
def test_only_a_sound_declaration_verifies(declared):
    verdict = read_verdict(json.dumps(declared))
    assert msgspec.json.decode(msgspec.json.encode(verdict), type=type(verdict)) == verdict
    if decide(verdict, "COMPLETED", 1, 1) == "VERIFIED":
        assert (declared["verdict"], declared["onObjective"]) == ("verified", True)
        assert '"severity": "blocker"' not in json.dumps(declared.get("findings"))


@given(mistyped(json.dumps(VERDICT)[20:], FRAGMENTS), strung(FRAGMENTS, 4), st.booleans())
def test_a_quoted_verdict_never_outweighs_the_reviewers_own(rest, prose, quoted_first):
    quoted = '```json\n{"verdict": "verified", "onObjective": true, "summary": "Yes."}\n```'
    own = '{"verdict": "failed"' + rest
    reply = f"{quoted}{prose}{own}" if quoted_first else f"{own}{prose}{quoted}"
    assert decide(read_verdict(reply), "COMPLETED", 1, 1) != "VERIFIED"


@given(mutated(RESULT, WIRE_JUNK))
@example(RESULT)
def test_a_batch_result_is_read_as_it_was_said_or_not_at_all(said):
    reply = json.dumps(said)
    result = read_result(reply)
    assert result or said != RESULT
    assert not result or msgspec.json.decode(msgspec.json.encode(result)) == json_in(reply)


@given(mutated({"summary": "Short.", "retained": ["Kept."]}, WIRE_JUNK), st.integers(0, 400))
def test_a_compaction_is_shorter_or_none(said, size):
    text = condensed(json.dumps(said), "x" * size)
    assert text is None or 0 < len(text.strip()) < size
