"""What a submit reports."""

from dataclasses import dataclass

from stacktool.changes.summary import Report, Summary
from stacktool.model.settings.config import Config
from stacktool.plan.apply import Step


@dataclass(frozen=True)
class Submitted:
    report: Report
    trunk: str
    dropped: tuple[Summary, ...]
    planned: tuple[Step, ...]  # only in a dry run
    config: Config  # the trunk's
    planned_in_words: tuple[str, ...] = ()  # what is no step: in Phabricator, or on PRs to come
