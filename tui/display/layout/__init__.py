"""General layout of styled text."""
