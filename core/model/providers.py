"""Who made a model, and when a reviewer counts as independent."""

import re
from collections.abc import Collection

# One maker goes by its company's name, its models' and its products'.
_NAMES = {
    "anthropic": ("anthropic", "claude"),
    "openai": ("openai", "codex", "gpt", "chatgpt"),
    "deepseek": ("deepseek",),
    "google": ("google", "gemini", "gemma", "deepmind"),
    "xai": ("xai", "grok"),
    "moonshot": ("moonshot", "kimi"),
    "qwen": ("qwen", "alibaba", "dashscope"),
    "meta": ("meta", "llama"),
    "mistral": ("mistral",),
    "zai": ("zai", "zhipu", "glm"),
}


def maker(provider: str | None) -> str | None:
    """One spelling for each maker, or None where it is unknown."""
    name = re.sub(r"[\W_]", "", (provider or "").casefold()).removesuffix("official")
    if name in ("", "unknown"):
        return None
    return next((known for known, names in _NAMES.items() if name.startswith(names)), name)


def maker_of_model(model: str | None) -> str | None:
    """Infers the maker from a model's name, for known families only."""
    named = maker((model or "").rpartition("/")[2])
    return named if named in _NAMES else None


def independent(reviewer: str | None, authors: Collection[str | None]) -> bool:
    """True only if every maker is known and the reviewer's wrote none of the work."""
    makers = {maker(author) for author in authors}
    return bool(makers) and None not in makers and maker(reviewer) not in {None, *makers}
