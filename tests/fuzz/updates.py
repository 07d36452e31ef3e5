"""What must hold of a backend's updates, whatever it was sent."""

import math

import msgspec

from routedeck.core.model.backend import UsageReport
from routedeck.core.model.usage import Usage
from routedeck.core.text.terminal_safe import encodable


def check_usage(updates):
    for usage in (update.usage for update in updates if isinstance(update, UsageReport)):
        assert msgspec.json.decode(msgspec.json.encode(usage), type=Usage) == usage
        # The journal adds them up as 64-bit integers.
        assert all(0 <= count < 2**53 for count in msgspec.structs.astuple(usage)[:4])
        assert 0 <= (usage.cost_usd or 0) < math.inf


def check_storable(updates):
    check_usage(updates)
    for update in updates:
        texts = (one for one in vars(update).values() if isinstance(one, str))
        assert all(encodable(text) == text for text in texts)
