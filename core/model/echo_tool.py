"""The tool that the tool probe asks a model to call."""

import json
import secrets
from dataclasses import dataclass
from pathlib import Path

TOOL_NAME = "qualification_echo"
TOOL_DESCRIPTION = "Takes the token from the prompt and returns a marker."


@dataclass(frozen=True)
class EchoTool:
    """Logs its calls to a file, because an agent runs the tool in a separate process."""

    log: Path

    def call(self, token: str) -> str:
        # Made at the call, so that no prompt, argument or file holds it beforehand.
        marker = secrets.token_hex(8)
        with self.log.open("a") as log:
            print(json.dumps([token, marker]), file=log)
        return marker

    def calls(self) -> list[tuple[str, str]]:
        """Each call's token and the marker that it got."""
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [(token, marker) for token, marker in map(json.loads, lines)]
