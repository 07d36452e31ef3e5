"""Concurrency, budgets, deadlines and open files."""
