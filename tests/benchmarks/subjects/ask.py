"""One question to an instant model, as a whole command, beside `llm` on the same endpoint."""

import json

import pytest

from tests.benchmarks.bench import FEW_RUNS, seconds_of
from tests.benchmarks.figures import Figure, Skipped
from tests.kit.real import installed
from tests.kit.sandbox import ROUTEDECK


def measure(bench):
    try:
        llm = installed("llm") / "bin/llm"
    except pytest.skip.Exception as why:
        yield Skipped("`ask`", why.msg)
        return
    sandbox = bench.home(FEW_RUNS)
    sandbox.env["LLM_USER_PATH"] = str(sandbox.user)
    model = {"model_id": "atlas", "model_name": "atlas", "api_base": bench.model.url}
    (sandbox.user / "extra-openai-models.yaml").write_text(json.dumps([model]))
    ask = [ROUTEDECK, "ask", "Go.", "--route", "atlas"]

    def with_no_engine():
        sandbox.context().client.shut_down()
        return seconds_of(ask, sandbox)

    theirs, first, later = bench.medians(
        7,
        lambda: seconds_of([llm, "--model", "atlas", "Go."], sandbox),
        with_no_engine,
        lambda: seconds_of(ask, sandbox),
    )
    yield Figure("`ask`, with no engine up", "ms", first, theirs, "`llm` 0.36", 1)
    yield Figure("`ask`, with an engine up", "ms", later, theirs, "`llm` 0.36", 0.2)
