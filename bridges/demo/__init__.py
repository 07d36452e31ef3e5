"""Scripted demo agents and a sample project for `routedeck demo`."""
