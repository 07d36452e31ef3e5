"""`--host`, and `routedeck link`, which another host's routedeck runs here through ssh."""
