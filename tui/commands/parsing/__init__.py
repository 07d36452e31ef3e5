"""The command line itself: declarations, shared options, help and completion."""
