"""msgspec's `replace`, typed so that mypy checks each field's name and value. For Structs only."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    # mypy treats a Struct as a dataclass, and checks the fields only for this function.
    from dataclasses import replace
else:
    from msgspec.structs import replace

__all__ = ["replace"]
