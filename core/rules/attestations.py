"""Checks that an attestation has a real name and basis, and widens the route."""

import re
from collections.abc import Collection

from routedeck.core.base.errors import Refusal
from routedeck.core.model.tasks import UNATTESTED_CLASSES, DataClass

_PLACEHOLDER = re.compile(
    r"name|text|basis|by|who|why|yourname|me|user|operator|someone|anonymous|unknown|none|na|null"
    r"|todo|tbd|test|placeholder|foo|bar|x*|whoreviewedthis|whatyoureviewedorran"
)
_TEMPLATE = re.compile(r"<.*>|\$?\{.*\}|\[.*\]|\$\w+", re.DOTALL)


def check_statement(
    by: str, basis: str, data_classes: Collection[DataClass], *, domain: bool
) -> None:
    for field, text, limit in (("name", by, 256), ("basis", basis, 2000)):
        if error := _error_in(text.strip(), limit):
            raise Refusal(
                "ATTESTATION_AUTHOR_AND_BASIS_REQUIRED",
                f"The {field} {error}.",
                "Give your real name, and say what you read or ran.",
            )
    if not domain and set(data_classes) <= set(UNATTESTED_CLASSES):
        raise Refusal(
            "INVALID_ATTESTATION",
            "No attestation is needed for that: every route takes public and internal work.",
            "Attest it for confidential or restricted data, or for specialist work (--domain).",
        )


def _error_in(text: str, limit: int) -> str | None:
    if not text:
        return "is missing"
    if len(text) > limit:
        return f"is longer than {limit} characters"
    if _TEMPLATE.fullmatch(text) or _PLACEHOLDER.fullmatch(re.sub(r"[\W_]", "", text.casefold())):
        return "is a placeholder"
    return None
