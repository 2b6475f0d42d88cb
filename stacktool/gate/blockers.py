"""Why a change cannot land yet."""

from dataclasses import dataclass
from enum import Enum, auto


class Cause(Enum):
    NOT_SUBMITTED = auto()
    LOCAL_EDITS = auto()
    DIVERGED = auto()
    CLOSED = auto()
    UNUSABLE = auto()  # the PR cannot carry this commit any more
    DRAFT = auto()
    APPROVAL = auto()
    CHANGES_REQUESTED = auto()
    FAILING_CHECKS = auto()
    PENDING_CHECKS = auto()
    BELOW = auto()
    POLICY = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Blocker:
    cause: Cause
    words: str
