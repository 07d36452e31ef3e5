"""Handling of text that users and models wrote."""
