"""The MCP server's start, and each kind of tool call, beside a bare server."""

import itertools
import time
from contextlib import closing
from functools import partial

from tests.benchmarks.bench import ROUTEDECK, baseline
from tests.benchmarks.figures import Figure
from tests.mcp.client import Agent
from tests.plans.specs import plan


def measure(bench):
    with closing(bench.sandbox(bench.runs)) as sandbox:
        sandbox.add_stand_in("atlas", "north")
        servers = [(ROUTEDECK, "mcp"), baseline("mcp_server")]
        connect = partial(Agent, sandbox.env, sandbox.project)
        ours, bare = bench.medians(9, *(partial(_start, connect, argv) for argv in servers))
        yield Figure("MCP: start to the list of tools", "ms", ours, bare, "bare server")

        with closing(connect(servers[0])) as agent, closing(connect(servers[1])) as other:
            agent.delegate("first", "Go.")
            numbers = itertools.count()
            calls = {
                "workflow_playbook": lambda: {"pattern": "router"},
                "orchestrator_inventory": dict,
                "orchestrator_capacity": dict,
                "orchestrator_list": dict,
                "orchestrator_delegate_read": lambda: {"run_id": "first"},
                "subagent_progress": lambda: {"subagent_id": "first"},
                "subagent_agents": dict,
                "subagent_roles": dict,
                "orchestrate": lambda: plan("one", "two"),
                "subagent_submit": lambda: {"subagent_id": "first", "task": "Go."},
                "orchestrator_plan": lambda: {"task_id": f"t{next(numbers)}", "prompt": "Go."},
                "orchestrator_delegate": lambda: {"run_id": f"r{next(numbers)}", "prompt": "Go."},
            }
            for tool, arguments in calls.items():
                trials = partial(_call, agent, tool, arguments), partial(_call, other, "echo", dict)
                ours, bare = bench.medians(21, *trials)
                yield Figure(f"MCP: `{tool}`", "ms", ours, bare, "bare call")


def _start(connect, argv):
    began = time.perf_counter()
    with closing(connect(argv)) as agent:
        agent.ask("tools/list")
        return time.perf_counter() - began


def _call(agent, tool, arguments):
    began = time.perf_counter()
    agent.call(tool, **arguments())
    return time.perf_counter() - began
