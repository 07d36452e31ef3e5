import pytest


def only_long(*cases):
    """Parameters that run only with --long."""
    values = (case if isinstance(case, tuple) else (case,) for case in cases)
    return [pytest.param(*one, marks=pytest.mark.long) for one in values]
