"""Starts commands, engines and the probe's tool server as forks of one preloaded process.

Importing the libraries takes a new process up to two seconds, and the suite starts thousands. A
fork is still a process of its own, with the caller's arguments, environment, folder, streams and
terminal. Its parent is the fork server, so a command that an agent runs is never forked: the
engine identifies those by their ancestors.

A test of start-up itself is marked `unforked`. `--unforked` does that for all tests.
"""
