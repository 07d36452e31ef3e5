"""Snapshots of a folder's content, the edits between them, and their storage."""
