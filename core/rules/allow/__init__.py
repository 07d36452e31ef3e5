"""Which shell commands an `allow` list covers."""
