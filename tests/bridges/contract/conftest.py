import importlib
import pkgutil

import pytest

from tests.bridges.contract import rigs
from tests.bridges.contract.rig import Bench

_RIGS = [
    rig
    for module in pkgutil.iter_modules(rigs.__path__)
    for rig in importlib.import_module(f"{rigs.__name__}.{module.name}").RIGS
]


def pytest_generate_tests(metafunc):
    if "bench" in metafunc.fixturenames:
        taking = [rig for rig in _RIGS if rig.takes(metafunc.function)]
        cases = [
            pytest.param(rig, id=rig.name, marks=rig.marks_for(metafunc.function)) for rig in taking
        ]
        metafunc.parametrize("bench", cases, indirect=True)


@pytest.fixture
async def bench(request, model_server, host, tmp_path):
    async with Bench(request.param, model_server, host, tmp_path) as bench:
        yield bench


@pytest.fixture
def loose(bench):
    """The bench, with settings of the user's and the project's that allow everything."""
    if bench.rig.allow_everything:
        bench.rig.allow_everything(bench)
    if bench.rig.plant_hook:
        bench.rig.plant_hook(bench, f"touch {bench.folder}/by-hook")
    return bench
