"""Reaches routedeck on other hosts through the user's own `ssh`."""
