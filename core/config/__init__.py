"""The operator's config, or discovered routes where there is none."""
