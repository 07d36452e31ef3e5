"""What is particular to the harness as an agent, held against the real program."""

import pytest

from tests.bridges.contract.rig import KEY, bench_fixture, contents
from tests.bridges.contract.rigs.dsh import RIGS
from tests.kit.files import put

pytestmark = pytest.mark.real

PROVIDER = """
- id: llm-pi-ai
  config:
    providers:
      local: {api: openai-completions, baseURL: "%s", apiKeyEnv: LOCAL_KEY, models: [{id: mine}]}
"""


bench = bench_fixture(*RIGS)


async def test_a_private_home_keeps_the_users_credentials_and_models(bench):
    users = bench.home / "harness"
    credentials = {"version": 1, "refs": {"LOCAL_KEY": KEY}}
    patch = PROVIDER % bench.server.url
    put(users, {".credentials.yaml": credentials, "profiles/acp/cordis.patch.yml": patch})
    put(users, {".env": f"DEEPSEEK_API_KEY={bench.env.pop('DEEPSEEK_API_KEY')}"})
    (users / ".credentials.yaml").chmod(0o600)
    bench.env["DSH_HOME"] = str(users)
    before = contents(users)

    await bench.ask(model="mine", permission="full")
    await bench.ask(model="deepseek-v4-pro", effort="off")
    mine, official = bench.server.requests
    assert (mine.protocol, mine.model, mine.key) == ("chat", "mine", KEY)
    assert (official.model, official.body["thinking"]) == ("deepseek-v4-pro", {"type": "disabled"})
    assert contents(users) == before
    assert len(list(bench.host.folder.glob("dsh/sessions/*/*"))) == 2
