"""What all parts of the engine use."""
