"""The console's keys, preferences and data, without widgets."""
