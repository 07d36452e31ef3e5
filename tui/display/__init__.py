"""How rows read, as lines of toned text. The console and the commands share it."""
