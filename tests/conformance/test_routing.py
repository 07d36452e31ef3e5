"""The selector, with a real config and journal, against the plugin's."""

import contextlib

from tests.conformance.translation import ROUTES, Product, age, records_in, their_answer
from tests.conformance.vectors import hold_to, load, one_letter_per_unit, strings_in


def records_of(vector, refusal):
    provider, model, _ = ROUTES[refusal["id"]]
    route = {"provider": provider, "model": model, "effort": refusal["effort"]}
    return [one for one in records_in(vector) if route.items() <= one.items()]


def refused_for(vector, reason):
    return [one for one in vector["result"]["reasons"] if one["reason"] == reason]


def leave_out(vector, refusals):
    """As if those routes had no record. The plugin refused them, so the rest stays as it is."""
    for refusal in refusals:
        for record in records_of(vector, refusal):
            vector["qualifications"].remove(record)
        vector.setdefault("left_out", []).append(refusal["id"])


def newest_evidence_is_the_last_written(vector):
    """A journal has an order, so two probes never tie."""
    leave_out(vector, refused_for(vector, "AMBIGUOUS_LATEST_QUALIFICATION"))


def either_probe_makes_a_route_available(vector):
    """A tool pass needs no text pass, and a route that passed neither is simply unavailable."""
    leave_out(vector, refused_for(vector, "TEXT_OR_TRANSPORT_FAILED"))


def evidence_cannot_widen_a_route(vector):
    """Only an attestation does. Without one the route still takes public and internal work."""
    leave_out(vector, refused_for(vector, "UNATTESTED_POLICY_WIDENING"))


def an_attestation_never_narrows_a_route(vector):
    """In the plugin its classes replace public and internal."""
    refusals = refused_for(vector, "DATA_CLASS_NOT_QUALIFIED")
    if refusals and vector["task"].get("dataClass", "public") in ("public", "internal"):
        leave_out(vector, refusals)


def an_attestation_outlasts_its_probe(vector):
    """It holds for a model at any effort. In the plugin it is part of one probe's record."""
    result = vector["result"]
    for refusal in result["reasons"]:
        if refusal["reason"] in ("DATA_CLASS_NOT_QUALIFIED", "DOMAIN_EVIDENCE_REQUIRED"):
            newest = max(records_of(vector, refusal), key=age, default=None)
        elif refusal["reason"] == "MISSING_EXACT_QUALIFICATION":
            newest = None
        else:
            continue
        for record in records_in(vector):
            if record is not newest and record["model"] == ROUTES[refusal["id"]][1]:
                record["attestation"] = None


def video_is_refused_outright(vector):
    """No probe and no backend has it, so the plugin's hint for it is futile."""
    if vector["result"]["reason"] == "INVALID_INPUT":
        return
    asked = [vector["task"], *(one.get("requalify", {}) for one in vector["result"]["reasons"])]
    for one in asked:
        one["capabilities"] = [name for name in one.get("capabilities", ()) if name != "video"]
    leave_out(vector, refused_for(vector, "CAPABILITY_PROBE_REQUIRED:video"))


def a_hint_mends_all_that_is_lacking(vector):
    """The plugin's names the first lack only, or nothing. Ours may add what the task needs."""
    vector["fuller_hints"] = True


def what_does_not_route_is_not_demanded(vector):
    """There is no category, a field left out or null has a default, and an intent may be empty."""
    task = vector.get("task")
    if isinstance(task, dict):
        category = task.get("category")
        unfit = not (isinstance(category, str) and 0 < len(one_letter_per_unit(category)) <= 256)
        absent = not {"role", "risk", "complexity", "escalate"} <= task.keys()
        blank = task.get("intent") == "" or None in task.values()
        if (unfit or absent or blank) and vector["result"]["reason"] == "INVALID_INPUT":
            vector["task"] = None


def the_clock_and_the_journal_are_no_input(vector):
    """So a caller cannot get them wrong."""
    now = vector.get("now")
    if not (type(now) is int and now >= 0 and isinstance(vector.get("qualifications"), list)):
        vector["task"] = None


def lengths_count_characters(vector):
    """JavaScript counts two for an emoji."""
    vector["task"] = strings_in(vector.get("task"), one_letter_per_unit)


DIFFERENCES = [
    newest_evidence_is_the_last_written,
    either_probe_makes_a_route_available,
    evidence_cannot_widen_a_route,
    an_attestation_never_narrows_a_route,
    an_attestation_outlasts_its_probe,
    video_is_refused_outright,
    a_hint_mends_all_that_is_lacking,
    what_does_not_route_is_not_demanded,
    the_clock_and_the_journal_are_no_input,
    lengths_count_characters,
]


def needs_of(vector):
    task, role = vector["task"], vector["result"]["role"]
    by_role = {"vision": "image", "domain": "domain"}
    return {*task.get("capabilities", ()), task.get("dataClass"), by_role.get(role)}


def test_selections_match(tmp_path):
    product = Product(tmp_path)

    def answers(vector):
        ours, theirs = product.answer(vector), their_answer(vector["result"])
        if "refusals" in ours and "refusals" in theirs:
            for told in (ours, theirs):
                left_out = vector.get("left_out", ())
                told["refusals"] = [one for one in told["refusals"] if one[0] not in left_out]
            pairs = zip(ours["refusals"], theirs["refusals"], strict=False)
            for at, (our, their) in enumerate(pairs if vector.get("fuller_hints") else ()):
                route, least = their[3] or (their[:2], set())
                if our[3][0] == route and least <= our[3][1] <= needs_of(vector):
                    theirs["refusals"][at] = (*their[:3], our[3])
        return ours, theirs

    with contextlib.closing(product.journal):
        hold_to(load("routing.jsonl"), answers, DIFFERENCES)
