"""The `plan` commands."""
