"""Builds the prompts that ask a model to write a plan, or to repair a stage's merge."""

from collections.abc import Sequence

from routedeck.core.plans.playbooks import PLAYBOOKS
from routedeck.core.rules.prompts import quoted

_FORM = """\
Answer with one JSON object, and write no other JSON:
{
  "pattern": "the name of one pattern above",
  "secondaryPatterns": ["others that it uses, if any"],
  "analysis": "what is asked, and why the pattern suits it",
  "stages": [
    {
      "name": "short and unique",
      "detail": "a prompt for an agent that sees only this, the analysis and earlier results",
      "success": "how to tell that the stage is done",
      "dependsOn": ["stages whose results it needs; [] for none"]
    }
  ],
  "successCriteria": ["something that can be checked"]
}
A stage may also have "permission" ("readonly", or "edit" if it must change files), "review": true \
to have another model judge it, "gate": true to wait for a person first, and, for a router, \
"branches". The plan may have "budget": {"maxRounds": 3}. Use as few stages as the work needs."""
_MERGED = "The work of other stages has been merged into your folder."
_ANSWER_AGAIN = "Then give your whole answer for the stage again."
CHECKS_FAIL_MERGED = (
    f"{_MERGED} Your change passed its checks alone, but not together with that work. "
    f"Make them pass, and keep what the other stages did. {_ANSWER_AGAIN}"
)


def planning_prompt(request: str) -> str:
    playbooks = (f"## {name}\n{book.summary}\n{book.text}" for name, book in PLAYBOOKS.items())
    opening = "Write a plan for the request below. Look at the folder if that helps; do not begin."
    return "\n\n".join([opening, quoted("request", request), *playbooks, _FORM])


def correction_prompt(rejection: str) -> str:
    return f"{rejection}\n\nAnswer with the whole plan again, corrected, as one JSON object."


def conflict_prompt(files: Sequence[str]) -> str:
    listed = quoted("files", "\n".join(files))
    return (
        f"{_MERGED} It conflicts with your change in these files:\n{listed}\n"
        "Resolve each so that it does what both intend, and remove all conflict markers. "
        "A file without markers holds one side only: compare it with what you meant to change. "
        f"{_ANSWER_AGAIN}"
    )
