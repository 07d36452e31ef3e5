"""The dialog that gives a task to a child."""
