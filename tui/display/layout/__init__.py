"""Styled text and its layout, whatever it is about."""
