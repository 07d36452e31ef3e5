"""Session logs, the subagents registry, and whether a harness still writes to them."""
