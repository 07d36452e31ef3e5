"""Gets one verdict on the work: a request for each part of the diff, and one to restate a reply."""

import dataclasses
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from routedeck.core.base.structs import replace
from routedeck.core.engine.jobs.review.context import ReviewContext
from routedeck.core.engine.jobs.review.prompt_builder import ReviewPrompts, answer_of
from routedeck.core.engine.runs.verdict_reader import reading_of
from routedeck.core.model.findings import Finding
from routedeck.core.model.records.runs import Run
from routedeck.core.model.verdicts import Verdict, combined, restated
from routedeck.core.rules.finding_history import rests_on_dismissed
from routedeck.core.rules.prompts import restate_prompt, review_prompt
from routedeck.core.rules.review_outcome import RESTATED, is_usable

Ask = Callable[[str, str, Run | None], Awaitable[Run]]
"""From a label, a prompt and the run whose session it continues, to the finished run."""


class Opinion(NamedTuple):
    """What one reviewer made of the work."""

    run: Run
    """Its last run."""
    verdict: Verdict | None
    findings: tuple[Finding, ...]
    """Also where there is no verdict."""


async def ask_for_verdict(
    context: ReviewContext, inputs: ReviewPrompts, label: str, ask: Ask
) -> Opinion:
    verdicts: list[Verdict] = []
    for work in inputs.parts:
        name = f"{label} part {work.part}" if work.parts > 1 else label
        prompt = review_prompt(
            dataclasses.replace(work, earlier_parts=verdicts),
            again=bool(inputs.continues),
            in_folder=inputs.in_folder,
        )
        criteria = len(work.acceptance) if work.part == work.parts else 0
        run = await ask(name, prompt, inputs.continues)
        run, verdict, findings = await _usable_reply(context, run, name, criteria, ask)
        if verdict is None:
            earlier = (finding for part in verdicts for finding in part.findings)
            return Opinion(run, None, tuple(dict.fromkeys((*earlier, *findings))))
        verdicts.append(verdict)
        if run.state != "COMPLETED" or verdict.contradictions:
            break
    # Only the last part is asked to confirm the criteria.
    whole = replace(combined(verdicts), verified=verdicts[-1].verified)
    return Opinion(run, whole, whole.findings)


async def _usable_reply(
    context: ReviewContext, run: Run, label: str, criteria: int, ask: Ask
) -> Opinion:
    """Asks once to restate a reply that is unreadable, incoherent or rests on dismissed findings.

    Its findings stay.
    """
    journal = context.journal
    first = reading_of(journal, run, answer_of(journal, run))
    verdict, findings = (
        first.verdict and context.weighed(first.verdict),
        context.read(first.findings),
    )
    usable = verdict and is_usable(verdict, criteria) and not rests_on_dismissed(verdict)
    if run.state != "COMPLETED" or usable:
        return Opinion(run, verdict, findings)
    prompt = restate_prompt(first._replace(verdict=verdict, findings=findings), criteria)
    run = await ask(label + RESTATED, prompt, run)
    second = reading_of(journal, run, answer_of(journal, run))
    findings = tuple(dict.fromkeys((*findings, *context.read(second.findings))))
    verdict = context.weighed(second.verdict) if second.verdict else verdict
    return Opinion(run, verdict and restated(verdict, findings), findings)
