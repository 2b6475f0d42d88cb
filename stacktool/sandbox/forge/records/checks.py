"""What was reported about a commit."""

from dataclasses import dataclass


@dataclass
class StatusRecord:
    """One commit status."""

    id: int
    commit: str
    context: str
    state: str
    description: str | None
    target_url: str | None
    creator: str
    created_at: float


@dataclass
class CheckRun:
    """One check run, reported by an App."""

    id: int
    commit: str
    name: str
    status: str
    conclusion: str | None
    app: str
    workflow: str | None
    event: str
    started_at: float
    # Without this, it is the only job of a run of its own, in a file named like its workflow.
    workflow_run: int | None = None
    completed_at: float | None = None
