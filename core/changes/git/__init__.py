"""Runs git, and stores file contents with it."""
