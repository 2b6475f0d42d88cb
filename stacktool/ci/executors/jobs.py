"""What an executor is asked to run, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


@dataclass(frozen=True)
class Job:
    name: str
    commit: str
    command: str  # run by the shell in a throwaway checkout of `commit`
    accelerator: str = "cpu"
    devices: int = 1
    emulate: str | None = None  # the command for machines without the device
    timeout_minutes: float = 60
    variables: Mapping[str, str] = field(default_factory=dict)
    partition: str | None = None
    gres: str | None = None  # by default from `accelerator` and `devices`


class Ending(StrEnum):
    """Only PASSED is a pass."""

    PASSED = "passed"
    FAILED = "failed"
    TIMED_OUT = "timed-out"
    NO_DEVICE = "no-device"
    ALL_SKIPPED = "all-skipped"
    BAD_REPORT = "bad-report"
    LOST = "lost"  # the infrastructure's fault, not the code's
    CANCELLED = "cancelled"


class FailedTest(NamedTuple):
    name: str
    excerpt: str


@dataclass(frozen=True)
class JobOutcome:
    ending: Ending
    reason: str
    seconds: float
    is_emulated: bool = False
    device: str | None = None
    passed: int = 0
    skipped: int = 0
    failures: tuple[FailedTest, ...] = ()
    is_cut_short: bool = False  # so tests that are not named may be broken too
    tail: str = ""  # the end of the output, without escapes
    outputs: Mapping[str, str] = field(default_factory=dict)  # from $STACKTOOL_OUTPUT


def over_time(job: Job) -> str:
    return f"stopped at its time limit of {job.timeout_minutes:g} min"
