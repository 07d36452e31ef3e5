"""The background process that does the work, and the journal's only writer."""
