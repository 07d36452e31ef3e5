"""Option parsing, help and prompts for the commands."""
