"""Lands runs as commits."""
