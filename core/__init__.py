"""Records, rules, the journal, the views and the engine. Imports no other folder."""

VERSION = "0.4.0"
