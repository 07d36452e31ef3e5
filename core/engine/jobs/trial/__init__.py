"""Trials: past commits of the repository, set as tasks."""
