"""Questions for the operator that, unlike approvals, outlast the engine that asked them."""

from routedeck.core.base.clock import now
from routedeck.core.base.structs import replace
from routedeck.core.journal.ids import new_id
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.decisions import LandTerms, Question, QuestionKind
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run


def put_question(
    journal: JournalWriter,
    about: str,
    kind: QuestionKind,
    text: str,
    landing: LandTerms | None = None,
) -> Question:
    """Records a question, and dismisses any earlier one about the same record."""
    with journal.transaction():
        close_questions(journal, about, None, only="land" if landing else None)
        question = Question(
            id=new_id(journal, "q"),
            about=about,
            kind=kind,
            state="requested",
            created_at=now(),
            text=text,
            landing=landing,
        )
        return journal.add("question.requested", question)


def open_question(journal: JournalWriter, name: str) -> Question | None:
    """Finds an open question by its id, or by the id of what it is about."""
    return next(
        (
            question
            for question in journal.unfinished(Question)
            if name in (question.id, question.about)
        ),
        None,
    )


def close_questions(
    journal: JournalWriter, about: str, answer: str | None, only: QuestionKind | None = None
) -> None:
    for question in journal.open_tagged(Question, about):
        if only not in (None, question.kind):
            continue
        closed = replace(
            question, state="dismissed" if answer is None else "answered", answer=answer
        )
        journal.change(f"question.{closed.state}", question, closed)


def close_questions_on_changes(journal: JournalWriter, run: Run) -> None:
    """Closes the questions that the fate of a run's changes has answered."""
    for question in journal.unfinished(Question):
        if run.fate == "applied":
            settled = (question.about, question.kind) == (run.id, "reconcile")
        else:
            review = journal.get(Review, question.about)
            about = review.final_subject if review else question.about
            settled = about == run.id and question.kind in ("reconcile", "clarification", "land")
        if settled:
            close_questions(journal, question.about, None, only=question.kind)
