"""Scripted stand-in agents and a sample project for `routedeck demo`."""
