"""Who is asking, what they may do, and what waits for the operator."""
