"""Each module here lists its `RIGS`, and every test of the contract runs on each of them."""
