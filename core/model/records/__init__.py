"""What the journal keeps. Times are Unix milliseconds.

A stored journal must open in every later version: add fields with defaults, and never rename one or
change its default. A new kind, or a field's new shape, needs an entry in `journal/kinds.py`.
"""
