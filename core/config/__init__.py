"""What the operator set up, or what was discovered in its place."""
