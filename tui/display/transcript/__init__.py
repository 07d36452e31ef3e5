"""Draws a run's transcript."""
