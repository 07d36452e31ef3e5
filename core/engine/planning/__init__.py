"""Records plans, and runs them."""
