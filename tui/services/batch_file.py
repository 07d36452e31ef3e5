"""Reads a file of tasks, for `batch` and the console."""

from pathlib import Path

from msgspec.structs import replace

from routedeck.core.config.documents import read_document, validated
from routedeck.core.model.requests import StartBatch
from routedeck.tui.services.context import ReadOnlyContext, absolute


def read_batch_file(context: ReadOnlyContext, file: Path, base: Path = Path()) -> StartBatch:
    document = {"cwd": ".", **read_document(file, "INVALID_BATCH")}
    request = validated(document, StartBatch, file, "INVALID_BATCH")
    context.require_chosen(request.cwd, "Name a folder there with `cwd` in the file.")
    return replace(request, cwd=absolute(request.cwd, base))
