"""Imports slow modules on demand, safely from any thread."""

import gc
import importlib
import threading
from functools import cache
from types import ModuleType

# pydantic parses source as it loads models, and `ast.parse` of Python 3.11 can fail in two threads.
_ONE_AT_A_TIME = threading.Lock()


@cache
def load_module(name: str) -> ModuleType:
    with _ONE_AT_A_TIME:
        # An import creates many long-lived objects, which the collector would scan repeatedly.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return importlib.import_module(name)
        finally:
            # Move them to the oldest generation without a scan.
            gc.freeze()
            gc.unfreeze()
            if collecting:
                gc.enable()
