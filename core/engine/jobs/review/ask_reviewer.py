"""Gets one verdict on the work: a request for each part of the diff, and one to restate a reply."""

import dataclasses
from collections.abc import Awaitable, Callable

from routedeck.core.base.structs import replace
from routedeck.core.engine.jobs.review.prompt_builder import ReviewPrompts, answer_of, verdict_of
from routedeck.core.engine.runs.registry import RunRegistry
from routedeck.core.engine.runs.verdict_reader import reading_of
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.findings import Finding
from routedeck.core.model.records import Run
from routedeck.core.model.verdicts import Verdict, combined, restated
from routedeck.core.rules.prompts import restate_prompt, review_prompt
from routedeck.core.rules.review_outcome import RESTATED, is_usable

Ask = Callable[[str, str, Run | None], Awaitable[Run]]
"""From a label, a prompt and the run whose session it continues, to the finished run."""


async def ask_for_verdict(
    journal: JournalWriter, runs: RunRegistry, inputs: ReviewPrompts, label: str, ask: Ask
) -> Run:
    """Returns the last reviewer's run, which then holds the verdict on all parts."""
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
        run, verdict, findings = await _usable_reply(journal, run, name, criteria, ask)
        if verdict is None:
            earlier = (finding for part in verdicts for finding in part.findings)
            found = tuple(dict.fromkeys((*earlier, *findings)))
            return runs.update("run.judged", replace(run, other_findings=found)) if found else run
        verdicts.append(verdict)
        if run.state != "COMPLETED" or verdict.contradictions:
            break
    # Only the last part is asked to confirm the criteria.
    whole = replace(combined(verdicts), verified=verdicts[-1].verified)
    if whole == verdict_of(journal, run):
        return run
    return runs.update("run.judged", replace(run, verdict=whole))


async def _usable_reply(
    journal: JournalWriter, run: Run, label: str, criteria: int, ask: Ask
) -> tuple[Run, Verdict | None, tuple[Finding, ...]]:
    """Asks once to restate a reply that is unreadable or incoherent. Its findings stay."""
    first = reading_of(journal, run, answer_of(journal, run))
    if run.state != "COMPLETED" or is_usable(first.verdict, criteria):
        return run, first.verdict, first.findings
    run = await ask(label + RESTATED, restate_prompt(first, criteria), run)
    second = reading_of(journal, run, answer_of(journal, run))
    findings = (*first.findings, *second.findings)
    verdict = second.verdict or first.verdict
    return run, verdict and restated(verdict, tuple(dict.fromkeys(findings))), findings
