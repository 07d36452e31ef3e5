"""The journal's tables."""

import sqlite3
from pathlib import Path


def create_tables(database: sqlite3.Connection) -> sqlite3.Connection:
    database.executescript(f"BEGIN; {Path(__file__).with_suffix('.sql').read_text()} COMMIT;")
    return database
