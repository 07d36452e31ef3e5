"""Turns edits and commits into diffs for people and reviewers."""
