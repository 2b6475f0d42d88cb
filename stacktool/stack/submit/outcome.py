"""What a submit reports."""

from dataclasses import dataclass

from stacktool.model.config import Config
from stacktool.repo import steps
from stacktool.stack.summary import Report, Summary


@dataclass(frozen=True)
class Submitted:
    report: Report
    trunk: str
    dropped: tuple[Summary, ...]
    planned: tuple[steps.Step, ...]  # only in a dry run
    config: Config  # the trunk's
    planned_in_words: tuple[str, ...] = ()  # what is no step: in Phabricator, or on PRs to come
