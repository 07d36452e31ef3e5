"""What the commands and the console share."""
