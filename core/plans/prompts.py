"""Builds the prompts that ask a model to write a plan."""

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


def planning_prompt(request: str) -> str:
    playbooks = (f"## {name}\n{book.summary}\n{book.text}" for name, book in PLAYBOOKS.items())
    opening = "Write a plan for the request below. Look at the folder if that helps; do not begin."
    return "\n\n".join([opening, quoted("request", request), *playbooks, _FORM])


def correction_prompt(rejection: str) -> str:
    return f"{rejection}\n\nAnswer with the whole plan again, corrected, as one JSON object."
