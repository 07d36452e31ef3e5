"""Decides when a failed start may be retried on a standby route."""

ALLOWED = "PRE_DISPATCH_REFUSAL_NO_WORK_STARTED"
_BEFORE_DISPATCH = frozenset(
    {"RATE_LIMITED", "AUTH_FAILED", "KEY_MISSING", "MODEL_NOT_FOUND"}
    | {"ENDPOINT_UNREACHABLE", "PROGRAM_NOT_STARTED"}
)


def failover_decision(code: str, *, produced_output: bool, writes: bool) -> str:
    """Return `ALLOWED`, or the reason code against a failover."""
    if produced_output:
        return "CHILD_ALREADY_PRODUCED_OUTPUT"
    if code in ("BACKEND_ERROR", "INTERNAL_ERROR"):
        return "FAILURE_CODE_UNKNOWN"
    if code not in _BEFORE_DISPATCH:
        return "NOT_A_PRE_DISPATCH_REFUSAL"
    return "WRITE_SCOPE_CANNOT_BE_REPEATED_BLIND" if writes else ALLOWED
