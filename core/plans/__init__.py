"""Defines, validates and compares plans. The engine runs them."""
