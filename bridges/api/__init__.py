"""The `api` backend: a model behind an HTTP endpoint, with routedeck's own tools."""
