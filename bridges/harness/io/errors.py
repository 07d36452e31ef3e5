"""The reasons why a file cannot be read, and the row that is shown for its run instead."""

from routedeck.core.model.sort_key import sort_key
from routedeck.core.views.rows import RunRow

ERROR_TEXTS = {
    "INCOMPLETE": "The file ends early, and is no longer being written.",
    "BAD_CHECKSUM": "The checksum does not match the content.",
    "MALFORMED": "The content is not in the form that the harness writes.",
    "MISPLACED": "The record names another owner, folder or revision than the one it lies in.",
    "NEWER_FORMAT": "The record is in a format newer than this routedeck reads.",
    "TOO_LARGE": "The content is larger than any that the harness writes.",
    "NOT_READABLE": "It is not a regular file that this user may read.",
}


class Unreadable(Exception):
    def __init__(self, error_code: str) -> None:
        super().__init__(ERROR_TEXTS[error_code])
        self.error_code = error_code


def damaged_run(
    run_id: str, key: str, kind: str, error_code: str, at: int | None, owner: str | None = None
) -> RunRow:
    return RunRow(
        id=run_id,
        source="harness",
        key=key,
        place=sort_key(at, key, active=False),
        owner=owner,
        warnings=(ERROR_TEXTS[error_code],),
        kind=kind,
        state="UNREADABLE",
        status="damaged",
        known_by=ERROR_TEXTS[error_code],
        reason=error_code,
        created_at=at,
    )
