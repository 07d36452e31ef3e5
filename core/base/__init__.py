"""Small helpers that do not depend on runs: errors, the clock, files and processes."""
