"""Probes routes and records the evidence."""
