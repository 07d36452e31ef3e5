"""Turns runs' changes into commits, and moves a branch to them."""
