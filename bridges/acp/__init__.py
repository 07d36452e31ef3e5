"""The `acp` backend: any program that speaks the Agent Client Protocol."""
