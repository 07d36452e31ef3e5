"""Whatever speaks another program's protocol."""
