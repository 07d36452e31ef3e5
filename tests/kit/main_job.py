"""The scripted models of a change that is reviewed, revised and verified."""

from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import verdict


def writer_and_reviewer(project, write):
    """The author's first try is half right. The reviewer reads the file and says so."""
    file = project / "greeting.txt"

    def script(conversation):
        prompt, results = conversation.prompt, conversation.results
        if "Review the work below" in prompt:
            if not results:
                return Reply(calls=[Call("read", {"path": "greeting.txt"})])
            if "hello, world" in results[0]:
                return verdict("verified")
            return verdict("partial", findings=[{"severity": "major", "detail": "No world."}])
        if results:
            return "I wrote the greeting."
        return Reply(calls=[write(file, "hello, world" if "No world." in prompt else "hello")])

    return script
