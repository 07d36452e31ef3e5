"""The console, the commands, and the entry points that wire everything up."""
