"""Files that the real plugins wrote. They lie beside the checkout, so a bare clone lacks them."""

from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def shared_data(name):
    if not (DATA / name).exists():
        pytest.skip(f"../shared/data/{name} is not beside this checkout")
    return DATA / name
