import importlib
import pkgutil

import pytest

from tests.contract import rigs
from tests.contract.rig import Bench

_RIGS = [
    pytest.param(rig, id=rig.name, marks=rig.marks)
    for module in pkgutil.iter_modules(rigs.__path__)
    for rig in importlib.import_module(f"{rigs.__name__}.{module.name}").RIGS
]


@pytest.fixture(params=_RIGS)
async def bench(request, model_server, host, tmp_path):
    async with Bench(request.param, model_server, host, tmp_path) as bench:
        yield bench
