"""Requests about existing work, and recovery after a crash."""
