import os

from routedeck.core.config.backend_settings import ApiSettings
from tests.bridges.contract.rig import KEY, Rig
from tests.kit.model_server import Call


def api_rig(name, protocol, model):
    def connect(server, home):
        from routedeck.bridges.api.backend import ApiBackend  # slow, and collection need not wait

        settings = ApiSettings(protocol=protocol, base_url=server.url, api_key_env="MODEL_KEY")
        return ApiBackend(settings), {"HOME": str(home), "PATH": os.defpath, "MODEL_KEY": KEY}

    return Rig(
        name=f"api-{name}",
        settings=ApiSettings(protocol=protocol, base_url="http://127.0.0.1"),
        connect=connect,
        model=model,
        write=lambda path, text: Call("write", {"path": str(path), "content": text}),
        read=lambda path: Call("read", {"path": str(path)}),
        grep=lambda text, path: Call("grep", {"pattern": text, "path": str(path)}),
        edit=lambda path, old, new: Call("edit", {"path": str(path), "old": old, "new": new}),
        shell=lambda command: Call("shell", {"command": command}),
    )


CHAT = api_rig("openai", "openai", "some-model")
# This model takes tools only over the Responses protocol.
RESPONSES = api_rig("openai-responses", "openai", "gpt-6.1-sol")
MESSAGES = api_rig("anthropic", "anthropic", "some-model")
RIGS = [CHAT, RESPONSES, MESSAGES]
