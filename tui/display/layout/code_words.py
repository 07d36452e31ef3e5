"""The words that people read in place of a reason code or a stored state.

Codes stay in the journal and in JSON. A code that reads well in lower case needs no entry.
"""

_WORDS = {
    # Why a pool was chosen
    "BALANCED_DEFAULT": "the default",
    "EXPLICIT_POOL": "as requested",
    "ESCALATED": "as requested",
    "CALLER_REQUESTED_ESCALATION": "as requested",
    "ROLE_REQUIRES_ADVANCED": "this role needs it",
    "COMPLEX": "a complex task",
    "INSUFFICIENT_FOR_ADVANCED": "which alone is not enough for the advanced pool",
    # How a run or a batch ended
    "INTERRUPTED_UNKNOWN": "cut off",
    "PARTIAL_NEEDS_RECONCILIATION": "stopped while writing",
    "PARTIAL_NO_PROGRESS": "stopped making progress",
    "REFUSED_OR_FAILED": "refused or failed",
    "UNAVAILABLE": "no route available",
    "RESULT_UNREADABLE": "result not readable",
    # Why a run or a probe failed
    "AUTH_FAILED": "login failed",
    "BACKEND_ERROR": "agent or API error",
    "BUDGET_EXCEEDED": "budget spent",
    "DEADLINE": "out of time",
    "ENDLESS_REPLY": "reply never ended",
    "ENDPOINT_UNREACHABLE": "no connection",
    "ENGINE_LOST": "engine died",
    "HANDSHAKE_TIMEOUT": "agent did not start",
    "KEY_MISSING": "no API key",
    "NEVER_FORWARDED": "task never reached the agent",
    "OUTPUT_LIMIT": "too much output",
    "PROBE_TIMEOUT": "no answer in time",
    "PROGRAM_NOT_STARTED": "agent did not start",
    "SCHEMA_NOT_MET": "answer breaks its schema",
    "WRONG_MARKER": "ignored a tool result",
    "WRONG_STRUCTURE": "wrong JSON",
    "WRONG_TEXT": "wrong answer",
    "WRONG_TOKEN": "wrong tool call",
    # Why a run did or did not move to another route
    "NO_WORK_DONE": "no work had been done",
    "PRE_DISPATCH_REFUSAL_NO_WORK_STARTED": "no work had been done",
    "CHILD_ALREADY_PRODUCED_OUTPUT": "it had begun to answer",
    "FAILURE_CODE_UNKNOWN": "it may have begun the work",
    "NOT_A_PRE_DISPATCH_REFUSAL": "it may have begun the work",
    "WRITE_SCOPE_CANNOT_BE_REPEATED_BLIND": "it may have changed files",
    # How a review ended
    "UNCONVERGED": "not verified",
    "NEEDS_CLARIFICATION": "has a question",
    "VERDICT_UNREADABLE": "no verdict",
    "VERDICT_INCOHERENT": "verdict not usable",
    "CHECK_UNAVAILABLE": "could not check",
    "REVIEW_UNAVAILABLE": "could not review",
    "REVISE_UNAVAILABLE": "could not revise",
    "REVIEW_DID_NOT_COMPLETE": "review cut off",
    "REVISION_INCOMPLETE": "revision cut off",
    # What is wrong with a verdict
    "VERIFIED_BUT_OFF_OBJECTIVE": "it passes work that misses the objective",
    "VERIFIED_WITH_BLOCKER": "it passes work that has a blocker",
    "VERIFIED_WITH_UNKNOWN_SEVERITY": "it passes work that has a finding of unknown severity",
    "CLARIFICATION_WITHOUT_QUESTION": "it wants clarification, but asks nothing",
    # What a reviewer read of a long revision
    "COMPACTED": "the reviewer read a summary",
    "COMPACTION_DID_NOT_COMPLETE": "the summary failed, so the reviewer read all of it",
    "COMPACTION_NOT_SMALLER_OR_UNREADABLE": "no usable summary, so the reviewer read all of it",
}


def in_words(code: object) -> str:
    """Take any value, since the harness's files may hold anything in place of a code."""
    text = str(code or "")
    return _WORDS.get(text.upper()) or text.replace("_", " ").lower()
