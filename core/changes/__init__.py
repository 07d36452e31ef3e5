"""Records, shows, applies and undoes the changes of a writing run."""
