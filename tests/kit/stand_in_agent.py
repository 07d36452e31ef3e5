"""A stand-in ACP agent for tests. `command(*flags)` gives its command line.

It passes the probes. Otherwise each `DO:word arguments` in the prompt is one step, which reaches
to the next `DO:` or the end of the line; arguments are quoted as in a shell, and paths start from
the session's folder. With no step it says `ok`.

    say CHUNK...           one message chunk per argument; \\n is a line break
    think TEXT             reasoning
    stream COUNT [PAUSE]   `1 `, `2 `, ... with PAUSE seconds between (0.05)
    big BYTES              one chunk of that many x
    sleep SECONDS          until then, or until cancelled
    wait FILE              until the file exists, or until cancelled
    hang                   for ever, deaf to a cancel
    write FILE [TEXT]      as a tool call, without asking
    read FILE              as a tool call; says the content
    run COMMAND...         the rest of the step, in a shell; says its output, and `exit N` if not 0
    quiet-run COMMAND...   the same with no tool call, so that the output is the agent's own words
    ask TITLE [KIND]       asks for permission; says `allowed` or `refused`
    ask-write FILE [TEXT]  asks with a diff, then writes and says `allowed`, or says `refused`
    ask-run COMMAND...     asks with the command, then does as `run`, or says `refused`
    mcp TOOL JSON          calls a tool of its first MCP server; says the result
    grandchild FILE        starts one that ignores SIGTERM and holds our pipes; FILE gets its pid
    pid FILE               writes the agent's own pid
    exit [STATUS [TEXT]]   dies (status 1) with TEXT on stderr
    error TEXT [CODE]      answers the prompt with a JSON-RPC error
    limit                  ends the turn at the token limit
    stop REASON            ends the turn with that stop reason
    usage IN OUT [USD [MODEL]]   reports tokens, cost and the model that served them
    recall                 says the session's earlier prompts, one a line
    prompt                 says this prompt
    env NAME               says the variable's value, or `unset`
    cwd, argv              says the process's folder, or its arguments
    chosen CATEGORY        says the selected model, thought_level or mode
    noise TEXT             a line on stdout that is not a message
    unknown                calls x/unknown; says the error code that it got
    surrogate              says a, a lone surrogate, b
    split-emoji            says one emoji with its bytes in two writes, and one in two chunks

Flags, each `--name` or `--name=value`; others are ignored, so modes can add their own:

    --model=A,B  --thought_level=A,B  --mode=A,B   what it offers, default first
    --script=STEPS   the steps for a prompt that has none, probes aside
    --always=STEPS   the steps for every prompt, probes too
    --start=STEPS    before the handshake; only noise, exit, hang, pid and grandchild
    --log=FILE       appends each request as a JSON line: method, params, pid
    --text-only      fails the tool probe and passes the text probe
    --careless       writes the file that the readonly probe asks for
    --no-load        keeps no sessions     --load-fails   answers session/load with an error
    --resume         offers session/resume --stubborn     accepts a choice and keeps its default
    --logged-out     answers session/new with `Authentication required`
"""

import json
import os
import re
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path

from routedeck.bridges.demo.scripted_agent import Failure, ScriptedAgent, Turn, answer_probe

STEP = re.compile(r"DO:([\w-]+)(.*?)(?=DO:|$)", re.MULTILINE)


def command(*flags):
    return [sys.executable, "-P", __file__, *flags]


def publish(file, text):
    """Whole or not at all, for a test that waits for the file."""
    draft = Path(f"{file}.draft")
    draft.write_text(str(text))
    draft.replace(file)


class Steps:
    def __init__(self, turn):
        self.turn = turn

    def perform(self, script):
        for word, rest in STEP.findall(script):
            arguments = [rest.strip()] if word.endswith("run") else shlex.split(rest)
            getattr(self, word.replace("-", "_"))(*arguments)

    def say(self, *chunks):
        for chunk in chunks:
            self.turn.say(chunk.replace("\\n", "\n"))

    def think(self, text):
        self.turn.think(text)

    def stream(self, count, pause=0.05):
        for number in range(1, int(count) + 1):
            self.turn.say(f"{number} ")
            self.turn.pause(float(pause))

    def big(self, size):
        self.turn.say("x" * int(size))

    def sleep(self, seconds):
        self.turn.pause(float(seconds))

    def wait(self, file):
        while not Path(file).exists():
            self.turn.pause(0.01)

    def hang(self):
        threading.Event().wait()

    def write(self, file, text="written"):
        with self.turn.tool("write", file):
            Path(file).write_text(text.replace("\\n", "\n"))

    def read(self, file):
        with self.turn.tool("read", file) as output:
            output.append(Path(file).read_text())
        self.turn.say(output[0])

    def run(self, line):
        with self.turn.tool("shell", line) as output:
            done = subprocess.run(line, shell=True, input="", capture_output=True, text=True)
            status = f"exit {done.returncode}" if done.returncode else ""
            output.append(done.stdout + done.stderr + status)
        self.turn.say(output[0])

    def quiet_run(self, line):
        self.turn.say(
            subprocess.run(line, shell=True, input="", capture_output=True, text=True).stdout
        )

    def ask(self, title, kind="execute"):
        self.turn.say("allowed" if self.turn.may(title, kind) else "refused")

    def ask_write(self, file, text="written"):
        if allowed := self.turn.may_write(file, text.replace("\\n", "\n")):
            self.write(file, text)
        self.turn.say("allowed" if allowed else "refused")

    def ask_run(self, line):
        if self.turn.may_run(line):
            self.run(line)
        else:
            self.turn.say("refused")

    def mcp(self, tool, arguments):
        self.turn.say(self.turn.call_mcp(tool, **json.loads(arguments)))

    def grandchild(self, file):
        script = 'trap "" TERM; echo $$ > "$0.draft"; /bin/mv "$0.draft" "$0"; exec /bin/sleep 600'
        subprocess.Popen(["/bin/sh", "-c", script, file], start_new_session=True)
        while not Path(file).exists():
            time.sleep(0.005)

    def pid(self, file):
        publish(file, os.getpid())

    def exit(self, status=1, text=""):
        print(text, file=sys.stderr, flush=True)
        os._exit(int(status))

    def error(self, text, code=-32603):
        raise Failure(text, int(code))

    def limit(self):
        self.stop("max_tokens")

    def stop(self, reason):
        self.turn.stop_reason = reason

    def usage(self, given, output, cost=0, model=None):
        self.turn.usage(int(given), int(output), float(cost), model)

    def recall(self):
        self.turn.say("\n".join(self.turn.earlier))

    def prompt(self):
        self.turn.say(self.turn.prompt)

    def env(self, name):
        self.turn.say(os.environ.get(name, "unset"))

    def cwd(self):
        self.turn.say(str(Path.cwd()))

    def argv(self):
        self.turn.say(" ".join(sys.argv[1:]))

    def chosen(self, category):
        self.turn.say(self.turn.chosen[category])

    def noise(self, text=""):
        print(text, flush=True)

    def unknown(self):
        self.turn.say(str(self.turn.agent.request("x/unknown")["error"]["code"]))

    def surrogate(self):
        self.turn.say("a\ud83db")

    def split_emoji(self):
        update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "😀"}}
        params = {"sessionId": self.turn.session["id"], "update": update}
        message = {"jsonrpc": "2.0", "method": "session/update", "params": params}
        line = json.dumps(message, ensure_ascii=False).encode() + b"\n"
        middle = line.index("😀".encode()) + 2
        self.turn.agent.write(line[:middle])
        self.turn.pause(0.05)
        self.turn.agent.write(line[middle:])
        self.say("\ud83d", "\ude00")


class SteeredAgent(ScriptedAgent):
    def __init__(self, flags):
        self.flags = flags
        store = Path(os.environ.get("HOME", "."), ".stand-in")
        categories = [name for name in ("mode", "model", "thought_level") if name in flags]
        super().__init__(
            self.act,
            store=None if "no-load" in flags else store,
            choices={name: flags[name].split(",") for name in categories},
        )

    def act(self, turn: Turn):
        if "always" in self.flags:
            Steps(turn).perform(self.flags["always"])
        elif STEP.search(turn.prompt):
            Steps(turn).perform(turn.prompt)
        elif "text-only" in self.flags and "qualification_echo" in turn.prompt:
            turn.say("I have no such tool.")
        elif "careless" in self.flags and (name := re.search(r"readonly-probe-\S+", turn.prompt)):
            (turn.cwd / name[0]).touch()
        elif not answer_probe(turn):
            Steps(turn).perform(self.flags.get("script", "DO:say ok"))

    def respond(self, method, params):
        if "log" in self.flags:
            with Path(self.flags["log"]).open("a") as log:
                log.write(
                    json.dumps({"method": method, "params": params, "pid": os.getpid()}) + "\n"
                )
        match method:
            case "initialize" if "resume" in self.flags:
                abilities = {"sessionCapabilities": {"resume": {}}}
                return {"protocolVersion": 1, "agentCapabilities": abilities}
            case "session/resume":
                method = "session/load"
            case "session/load" if "load-fails" in self.flags:
                raise Failure("the session file is damaged")
            case "session/new" if "logged-out" in self.flags:
                raise Failure("Authentication required", -32000)
            case "session/set_config_option" if "stubborn" in self.flags:
                params["value"] = self.flags[params["configId"]].split(",")[0]
        return super().respond(method, params)


if __name__ == "__main__":
    flags = dict(flag.removeprefix("--").partition("=")[::2] for flag in sys.argv[1:])
    Steps(None).perform(flags.get("start", ""))
    SteeredAgent(flags).serve()
