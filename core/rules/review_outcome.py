"""Decides what a review does after a verdict, and explains a stop to the operator."""

from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Fix, Hint, OptionValue
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from routedeck.core.model.verdicts import UNKNOWN_SEVERITY, Verdict
from routedeck.core.rules.finding_history import rests_on_dismissed

RESTATED = " restated"
"""Ends the label of a run that restates the reply before it."""


def decide(
    verdict: Verdict | None,
    review_state: str,
    cycle: int,
    max_cycles: int,
    *,
    checks_pass: bool = True,
    criteria: int = 0,
) -> str:
    """Return the stop code after one review, or `REVISING`."""
    if verdict is None:
        return "VERDICT_UNREADABLE"
    if review_state != "COMPLETED":
        return "REVIEW_DID_NOT_COMPLETE"
    if verdict.contradictions:
        return "VERDICT_INCOHERENT"
    if verdict.verdict == "needs-clarification":
        return "NEEDS_CLARIFICATION"
    if verdict.verdict == "verified" and checks_pass:
        return "VERIFIED" if len(verdict.verified) >= criteria else "VERDICT_INCOHERENT"
    if cycle < max_cycles and not (checks_pass and rests_on_dismissed(verdict)):
        return "REVISING"
    return "CHECK_FAILED" if verdict.verdict == "verified" else "UNCONVERGED"


def is_usable(verdict: Verdict | None, criteria: int) -> bool:
    """Whether it is readable and coherent."""
    return not decide(verdict, "COMPLETED", 1, 1, criteria=criteria).startswith("VERDICT_")


def unreadable_cause(review_state: str) -> str:
    return {
        "PARTIAL": "REVIEWER_HIT_TOKEN_LIMIT",
        "COMPLETED": "REVIEWER_RETURNED_NO_USABLE_VERDICT",
    }.get(review_state, "REVIEWER_DID_NOT_COMPLETE")


def review_again(subject: Run, review: Review) -> Fix:
    """Return the fix that reviews the work as it will be by then, on the same terms.

    A recorded `changes` run never changes, so the user's own changes are named by their source.
    """
    options: dict[str, OptionValue] = {}
    if own := subject.own_changes:
        options = {
            "commits": own.growing_range,
            "staged": own.staged,
            "working_tree": not (own.growing_range or own.staged),
            "author": subject.route.provider,
            "data_class": subject.task.data_class != "public" and subject.task.data_class,
            "check": review.checks,
        }
    if (review.objective, review.acceptance) != (subject.objective, subject.acceptance):
        options |= {"objective": review.objective, "accept": review.acceptance}
    options |= {name: getattr(review.pin, name) for name in ("route", "backend", "model", "effort")}
    options["route"] = review.panel or review.pin.route
    options["require_independent"] = review.require_independent
    options = {name: value for name, value in options.items() if value}
    return Fix("review", None if own else subject.id, options)


def _not_passed(cycles: int) -> str:
    if cycles == 1:
        return "The reviewer did not pass the work. With one cycle, nothing is revised."
    return f"The reviewer did not pass the work in {cycles} cycles."


def why_stopped(stop: str, reviewer: Run, review: Review, subject: Run) -> Problem | None:
    again = review_again(subject, review)
    replied = reviewer.continues if (reviewer.intent or "").endswith(RESTATED) else reviewer.id
    read = Hint.of("`", Fix("show", replied), "` has its reply. To try again: ", again)
    reviewers_hint = Hint(reviewer.hint, reviewer.fix)
    if stop == "BUDGET_EXCEEDED":
        return Problem(stop, reviewer.message or "", reviewers_hint)
    if reviewer.state != "COMPLETED":
        hint = reviewers_hint if reviewer.hint and reviewer.state != "PARTIAL" else again
        return Problem(
            unreadable_cause(reviewer.state),
            f"The reviewer did not finish. {reviewer.message}",
            hint,
        )
    if reviewer.verdict is None:
        message = "The reviewer replied, but gave no verdict in the JSON form that was asked for."
        return Problem(unreadable_cause(reviewer.state), message, read)
    match stop:
        case "VERDICT_INCOHERENT" if reviewer.verdict.contradictions == (UNKNOWN_SEVERITY,):
            message = "The reviewer passed the work, but gave a finding a severity that is unknown."
            return Problem(UNKNOWN_SEVERITY, message, read)
        case "VERDICT_INCOHERENT" if reviewer.verdict.contradictions:
            return Problem(
                reviewer.verdict.contradictions[0], "The verdict contradicts itself.", read
            )
        case "VERDICT_INCOHERENT":
            message = "The reviewer passed the work without confirming every criterion."
            return Problem("VERIFIED_WITHOUT_CRITERIA", message, read)
        case "NEEDS_CLARIFICATION":
            hint = Fix("answer", review.id, {"text": None})
            return Problem(
                stop, "The reviewer has questions. The review continues once you answer.", hint
            )
        case "CHECK_FAILED":
            return Problem(
                stop,
                "The reviewer passed the work, but a check fails.",
                Hint.of("To continue: ", again),
            )
        case "UNCONVERGED" if rests_on_dismissed(reviewer.verdict):
            message = "The reviewer did not pass the work, though no finding is open."
            return Problem(stop, message, Hint.of("To try again: ", again))
        case "UNCONVERGED" if subject.kind == "imported":
            advice = "Have it revised in the harness, and then review the new answer."
            return Problem(stop, "The reviewer did not pass the work.", advice)
        case "UNCONVERGED" if any(finding.is_open for finding in reviewer.verdict.findings):
            message = _not_passed(review.max_cycles)
            fix = Fix("fix", review.id)
            return Problem(
                stop,
                message,
                Hint.of("To review again: ", again, "\nTo have the findings fixed: ", fix),
            )
        case "UNCONVERGED":
            message = _not_passed(review.max_cycles)
            return Problem(stop, message, Hint.of("To continue: ", again))
    return None
