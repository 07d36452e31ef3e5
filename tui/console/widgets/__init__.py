"""The parts that the screen is drawn with."""
