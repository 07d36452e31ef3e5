"""The tools that routedeck itself gives a model."""
