"""Files that the real plugins wrote. They lie beside the checkout, so a bare clone lacks them."""

from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def shared_data(name):
    if not DATA.exists():
        pytest.skip("../shared/data is not beside this checkout")
    assert (DATA / name).exists(), f"../shared/data has no {name}"
    return DATA / name
