"""Session logs, the subagents registry, and whether anything still writes to them."""
