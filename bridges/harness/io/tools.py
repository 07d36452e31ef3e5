"""The names of the harness's tools that change nothing."""

READING_TOOLS = frozenset(
    {"read", "read_image", "glob", "grep", "todo_write", "report", "structured_output"}
    | {"orchestrator_qualification_echo"}
)
