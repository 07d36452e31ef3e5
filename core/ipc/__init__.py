"""The socket between a client and the engine."""
