"""What is kept on GitHub about jobs and lanes. Each record is the message of a commit."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import TypeVar

from stacktool.ci.executors.jobs import Ending
from stacktool.errors import RefusedError
from stacktool.model.decoding import decoded
from stacktool.state.leases import Lease

VERSION = 1
_MOST_ATTEMPTS = 8


class Purpose(StrEnum):
    """Why a job runs, which decides what supersedes it."""

    RULES = "rules"
    ASKED = "asked"  # for by name
    TRIAL = "trial"  # of a PR's own configuration
    LANDING = "landing"


@dataclass(frozen=True)
class Failure:
    test: str
    excerpt: str = ""


@dataclass(frozen=True)
class JobAttempt:
    """One run of a job."""

    ticket: str
    end: Ending
    reason: str
    commit: str
    tree: str
    executor: str
    finished: float
    seconds: float
    round: int = 0
    device: str | None = None
    emulated: bool = False
    failures: tuple[Failure, ...] = ()
    # Whether those tests are all that went wrong: no crash, no timeout, none left off the list.
    is_explained: bool = False
    tail: str = ""  # the end of the output, where no test is named
    outputs: Mapping[str, str] = field(default_factory=dict)
    url: str | None = None
    run_id: int | None = None

    @property
    def has_passed(self) -> bool:
        return self.end is Ending.PASSED


@dataclass(frozen=True)
class JobResult:
    """The latest attempts at one key, oldest first. `ci rerun` starts a new round."""

    name: str  # the key
    lane: str
    round: int = 0
    attempts: tuple[JobAttempt, ...] = ()
    requests: tuple[str, ...] = ()  # the comments that asked for the latest rounds

    def in_round(self, round: int, request: str | None) -> "JobResult":
        requests = (*self.requests, *filter(None, [request]))[-_MOST_ATTEMPTS:]
        return replace(self, round=round, requests=requests)

    def adding(self, attempt: JobAttempt) -> "JobResult":
        if any(known.ticket == attempt.ticket for known in self.attempts):
            return self
        attempts = (*self.attempts, attempt)[-_MOST_ATTEMPTS:]
        return replace(self, round=max(self.round, attempt.round), attempts=attempts)


@dataclass(frozen=True)
class _JobNames:
    """A base class only so that these fields come first in the stored JSON."""

    name: str  # the job's key
    lane: str
    title: str
    ticket: str  # names the run, so that it can be found if its id is lost


@dataclass(frozen=True)
class JobLease(Lease, _JobNames):
    """The lease on a job that someone is starting, or has started."""

    commit: str
    tree: str
    executor: str
    pr: int | None = None
    round: int = 0
    purpose: Purpose = Purpose.RULES
    handle: str | None = None  # the executor's name for the run, once it has started


@dataclass(frozen=True)
class Suspension:
    name: str  # the lane
    reason: str
    until: float


Record = TypeVar("Record", JobResult, JobLease, Suspension)
_STORED_NAMES = {JobResult: "result", JobLease: "claim", Suspension: "suspension"}


def as_message(record: JobResult | JobLease | Suspension) -> str:
    kind = _STORED_NAMES[type(record)]
    return f"stacktool {kind}\n\n{json.dumps({'version': VERSION, **asdict(record)})}\n"


def from_message(kind: type[Record], name: str, message: str) -> Record | None:
    """None for anything malformed, or made for another name: any writer can push these refs."""
    heading, _, body = message.partition("\n\n")
    try:
        data = json.loads(body)
        if heading != f"stacktool {_STORED_NAMES[kind]}" or data["name"] != name:
            return None
        if data["version"] > VERSION:
            raise RefusedError(
                "This repository's test results were written by a newer stacktool.",
                "Upgrade stacktool.",
            )
        return decoded(kind, data)
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
