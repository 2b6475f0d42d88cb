"""Old names, until their importers have moved."""

from stacktool.ci.jobs.rows import FailureKind as FailureKind
from stacktool.ci.jobs.rows import JobRow as JobRow

Blame = FailureKind
