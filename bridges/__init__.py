"""Adapters for other programs' protocols and file formats."""
