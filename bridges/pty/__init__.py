"""The `pty` backend: a prompt-and-answer program that has no protocol."""
