"""`routedeck demo`: a guided tour of the real console and engine, with scripted agents."""
