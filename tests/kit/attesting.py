"""A person who attests a route at a terminal."""

from tests.kit.sandbox import ROUTEDECK
from tests.kit.terminal import Terminal

STATEMENT = ["--by", "The maintainers", "--basis", "Read the data terms."]
STATEMENT += ["--data-class", "confidential"]


def at_terminal(sandbox, *arguments, answer="y"):
    """The exit status, and the screen at the question."""
    with Terminal([ROUTEDECK, *arguments], env=sandbox.env) as person:
        shown = person.wait_for("Record this statement")
        person.press(answer, "enter")
        return person.wait_for_exit(), shown
