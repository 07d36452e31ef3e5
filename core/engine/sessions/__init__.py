"""Opens and ends backends' sessions, and tracks their processes."""
