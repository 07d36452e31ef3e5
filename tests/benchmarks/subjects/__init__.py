"""One module for each subject. Its `measure(bench)` yields the rows."""
