"""Scans and copies folders."""
