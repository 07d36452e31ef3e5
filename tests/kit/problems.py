"""What went wrong, for a step that must fail."""

import pytest

from routedeck.core.base.errors import Problem


async def problem(awaitable):
    with pytest.raises(Problem) as raised:
        await awaitable
    return raised.value


def reason_of(act, *arguments, **options):
    with pytest.raises(Problem) as raised:
        act(*arguments, **options)
    return raised.value.reason
