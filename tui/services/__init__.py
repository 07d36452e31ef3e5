"""Services that the commands and the console share."""
