"""What the fork server loads before it forks. Anything missing here is only slower."""

import importlib
import pkgutil

PACKAGES = ("routedeck.core", "routedeck.bridges", "routedeck.tui", "routedeck.themes")
# What the libraries import only when they are first used.
LIBRARIES = (
    "anthropic.resources.beta.messages",
    "anthropic.resources.messages",
    "anyio._backends._asyncio",
    "genai_prices.data",
    "openai.resources.chat.completions",
    "openai.resources.models",
    "openai.resources.responses",
    "textual.drivers.linux_driver",
)


def preload():
    for name in PACKAGES:
        package = importlib.import_module(name)
        for module in pkgutil.walk_packages(package.__path__, f"{name}."):
            importlib.import_module(module.name)
    for name in LIBRARIES:
        importlib.import_module(name)
