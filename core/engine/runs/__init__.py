"""Takes a run from its request through its turns and checks."""
