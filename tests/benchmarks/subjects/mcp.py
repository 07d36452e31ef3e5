"""The MCP server's start beside a bare server's, and each tool on a large home and a small one."""

import contextlib
import time
from functools import partial

from tests.benchmarks.bench import ROUTEDECK, baseline
from tests.benchmarks.desk import PLAN, TASKS, Desk
from tests.benchmarks.figures import Figure, Skipped
from tests.bridges.mcp.client import Agent

_SERVER = (ROUTEDECK, "mcp")
# Words in capitals are filled in before the clock starts. Those that only read come first, while
# the small home still has its ten runs.
_CALLS = {
    "orchestrator_inventory": {},
    "orchestrator_capacity": {},
    "orchestrator_list": {},
    "orchestrator_read": {"task_id": "run-4"},
    "orchestrator_delegate_read": {"run_id": "review-0"},
    "orchestrator_batch_read": {"batch_id": "batch-8"},
    "subagent_progress": {"subagent_id": "run-0"},
    "subagent_wait": {"subagent_id": "run-0"},
    "subagent_agents": {},
    "subagent_roles": {},
    "workflow_playbook": {"pattern": "router"},
    "orchestrate": PLAN,
    "adapt_workflow": {"reason": "More.", "changes": {"analysis": "More."}, "on": "OWN_PLAN"},
    "complete_workflow": {"outcome": "Shipped.", "disposition": "achieved", "on": "OWN_PLAN"},
    "orchestrator_qualify": {"route_id": "atlas"},
    "orchestrator_plan": {"task_id": "NEW_ID", "prompt": "Go."},
    "orchestrator_run": {"task_id": "OWN_TASK"},
    "orchestrator_resume": {"task_id": "OWN_TASK"},
    "orchestrator_delegate": {"run_id": "NEW_ID", "prompt": "Go."},
    "orchestrator_iterate": {"run_id": "NEW_ID", "reviews": "OWN_RUN"},
    "orchestrator_batch": {"batch_id": "NEW_ID", "tasks": TASKS},
    "subagent": {"description": "A look", "prompt": "Go.", "run_in_background": False},
    "subagent_fork": {"description": "A look", "prompt": "Go.", "subagent_id": "OWN_RUN"},
    "subagent_submit": {"subagent_id": "OWN_RUN", "task": "Go."},
    "orchestrator_cancel": {"id": "OWN_WORKING_RUN"},
    "orchestrator_forget": {"run_id": "OWN_RUN"},
}


class _AgentsDesk(Desk):
    """A connection may steer only what it has created itself."""

    def __init__(self, sandbox):
        super().__init__(sandbox)
        self.agent = self.enter_context(_connected(sandbox, _SERVER))

    def own_run(self):
        return self.agent.delegate(self.new_id(), "Go.")["run_id"]

    def own_task(self):
        planned = self.agent.call("orchestrator_plan", task_id=self.new_id(), prompt="Go.")
        return planned["task"]["task_id"]

    def own_working_run(self):
        name = self.agent.call("subagent", description="A look", prompt="Hang.")["child_id"]
        return self._sandbox.until_state(name, "RUNNING").id

    def own_plan(self):
        self.agent.call("orchestrate", **PLAN)

    def seconds_of(self, tool):
        arguments = {name: self.fill_in(word) for name, word in _CALLS[tool].items()}
        arguments.pop("on", None)
        return _call(self.agent, tool, arguments)


def measure(bench):
    with bench.homes() as homes, contextlib.ExitStack() as stack:
        servers = _SERVER, baseline("mcp_server")
        if not bench.tiny:
            ours, bare = bench.medians(5, *(partial(_start, homes[0], one) for one in servers))
            yield Figure("Start to the list of tools", "ms", ours, bare, "bare server")
        desks = [stack.enter_context(_AgentsDesk(home)) for home in homes]
        other = stack.enter_context(_connected(bench.empty, servers[1]))
        least = partial(desks[0].seconds_of, "workflow_playbook"), partial(_call, other, "echo", {})
        yield Figure("The lightest call", "ms", *bench.medians(21, *least), "bare server")
        for tool in _CALLS:
            trials = (partial(desk.seconds_of, tool) for desk in desks)
            times = bench.medians(9, *trials, unless_slow=True)
            yield bench.beside_the_small_home(f"`{tool}`", times)
        for tool in desks[0].agent.ask("tools/list")["tools"]:
            if tool["name"] not in _CALLS:
                yield Skipped(f"`{tool['name']}`", "the benchmark has no call for it")


def _connected(sandbox, argv):
    return contextlib.closing(Agent(sandbox.env, sandbox.project, argv))


def _start(sandbox, argv):
    began = time.perf_counter()
    with _connected(sandbox, argv) as agent:
        agent.ask("tools/list")
        return time.perf_counter() - began


def _call(agent, tool, arguments):
    began = time.perf_counter()
    agent.call(tool, **arguments)
    return time.perf_counter() - began
