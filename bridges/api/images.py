"""Stores a prompt's images in the run's folder, since a resumed history has only text."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from routedeck.core.base.files import replace_file
from routedeck.core.model.backend import Image


def keep(folder: Path, turn: int, images: Sequence[Image]) -> None:
    replace_file(_file(folder, turn), msgspec.msgpack.encode(images), durable=False)


def kept(folder: Path, turn: int) -> list[Image]:
    file = _file(folder, turn)
    return msgspec.msgpack.decode(file.read_bytes(), type=list[Image]) if file.exists() else []


def _file(folder: Path, turn: int) -> Path:
    return folder / f"images-{turn}.msgpack"
