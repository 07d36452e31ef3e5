"""Claude Code, over its stream-json interface."""
