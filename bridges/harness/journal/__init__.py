"""The state root of portable-dsh-multi-agent: evidence, assignments, batches and tasks."""
