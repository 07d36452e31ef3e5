"""What the checks and the review say about a run's work."""

from typing import Literal

CheckState = Literal["running", "passed", "failed", "unfinished"]


ReviewState = Literal["under-review", "verified", "not-verified", "stale"]
