"""Chooses the route for a task."""
