"""The loop of review and revision."""
