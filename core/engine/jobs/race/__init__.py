"""Races: one task given to several routes."""
