"""Working copies of a repository, for a writer or for checks."""
