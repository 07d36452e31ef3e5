"""Checks what comes with a request before anything is probed or recorded."""

import mimetypes
from collections.abc import Sequence
from pathlib import Path

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.files import check_folder
from routedeck.core.base.fixes import Hint, option
from routedeck.core.base.structs import replace
from routedeck.core.base.system import real_path
from routedeck.core.model.backend import Image
from routedeck.core.model.permissions import tools_for
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.requests import MAX_PROMPT

_EXCERPT = 120
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
MAX_IMAGES = 20 * 1024 * 1024


def check_prompt(prompt: str) -> None:
    if not prompt.strip():
        raise BadInput("INVALID_PROMPT", "The prompt is empty.")
    if len(prompt) > MAX_PROMPT:
        message = f"The prompt is longer than {MAX_PROMPT:,} characters."
        raise BadInput("INVALID_PROMPT", message, "Put the material in a file, and name the file.")


def excerpt_of(text: str) -> str:
    """Returns the start of the text, on one line."""
    return " ".join(text.lstrip()[: _EXCERPT * 4].split())[:_EXCERPT]


def checked_scope(scope: Scope) -> Scope:
    folder = check_folder(scope.cwd)
    offered = tools_for(scope.permission)
    if beyond := sorted((scope.tools or set()) - set(offered)):
        raise Refusal(
            "INVALID_TOOL_FILTER",
            f"A {scope.permission} child has no tool {', '.join(beyond)}.",
            Hint.of(
                f"It has {', '.join(offered)}.",
                None if scope.writes else Hint.of(" Writing needs ", option("permission"), "."),
            ),
        )
    return replace(scope, cwd=str(real_path(folder)))


def read_images(paths: Sequence[str]) -> list[Image]:
    images, room = [], MAX_IMAGES
    for path in map(Path, paths):
        kind = "image/webp" if path.suffix.lower() == ".webp" else mimetypes.guess_type(path)[0]
        if not path.is_file():
            raise BadInput("INVALID_IMAGE", f"There is no file {path}.")
        if kind not in _IMAGE_TYPES:
            raise BadInput("INVALID_IMAGE", f"{path} is not a PNG, JPEG, GIF or WebP file.")
        room -= path.stat().st_size
        if room < 0:
            raise BadInput("INVALID_IMAGE", f"The images are over {MAX_IMAGES >> 20} MiB.")
        images.append(Image(kind, path.read_bytes()))
    return images
