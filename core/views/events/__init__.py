"""What the operator is told of: work that needs them, ends or meets a limit."""
