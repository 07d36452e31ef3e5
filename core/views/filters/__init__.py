"""Filters and searches rows."""
