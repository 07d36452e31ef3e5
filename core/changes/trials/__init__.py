"""The repository as it was at a past commit, for the tasks of a trial."""
