"""The review loop: another model judges the work, and its author revises, until it stops."""
