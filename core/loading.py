"""Imports what is slow to import, from any thread."""

import importlib
import threading
from functools import cache
from types import ModuleType

# pydantic parses source as it loads models, and `ast.parse` of Python 3.11 can fail in two threads.
_ONE_AT_A_TIME = threading.Lock()


@cache
def load_module(name: str) -> ModuleType:
    with _ONE_AT_A_TIME:
        return importlib.import_module(name)
