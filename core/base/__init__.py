"""Small helpers that know nothing of runs: errors, the clock, files and processes."""
