"""The content of a folder's files, the edits between two such snapshots, and their storage."""
