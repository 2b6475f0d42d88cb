"""The checks of a PR's earlier heads, which are expected on its present head too.

CI takes a while to report on a push, and may rightly leave a check out, as a path filter does.
"""

from collections.abc import Iterable, Mapping

from stacktool.changes.remote_change import RemoteChange
from stacktool.context import Context
from stacktool.model.pulls.pull import Check, CheckState, Feedback
from stacktool.model.remote import RepoId
from stacktool.model.settings.config import Config

_GRACE_SECONDS = 10 * 60


def expected_checks(
    context: Context, repo: RepoId, config: Config, pulls: Iterable[tuple[RemoteChange, Feedback]]
) -> dict[int, list[Check]]:
    """For each PR, those that its head still lacks, as they last stood.

    After the grace period only failures are expected, and only while no other check has run.
    """
    due = []
    for change, feedback in pulls:
        forced = feedback.last_forced.timestamp() if feedback.last_forced else 0
        is_new = any(
            abs(context.clock.now() - t) < _GRACE_SECONDS for t in (change.head.time, forced)
        )
        has_failed = any(head.has_failure for head in feedback.checked_heads)
        if feedback.checked_heads and (
            is_new or (has_failed and not _tests(feedback.checks, config))
        ):
            due.append((change.number, feedback, is_new))
    heads = dict.fromkeys(head.oid for _, feedback, _ in due for head in feedback.checked_heads)
    earlier = context.github.checks(repo, heads) if heads else {}
    return {
        number: [
            check
            for check in _lacking(feedback, earlier, config)
            if is_new or check.state is CheckState.FAILED
        ]
        for number, feedback, is_new in due
    }


def _lacking(feedback: Feedback, earlier: Mapping[str, list[Check]], config: Config) -> list[Check]:
    latest: dict[str, Check] = {}
    for head in feedback.checked_heads:
        # Of several with one name, a failure stands for all.
        checks = sorted(
            _tests(earlier[head.oid], config), key=lambda c: c.state is CheckState.FAILED
        )
        latest |= {check.name.lower(): check for check in checks}
    present = {check.name.lower() for check in feedback.checks}
    return [check for name, check in latest.items() if name not in present and not check.is_skipped]


def _tests(checks: Iterable[Check], config: Config) -> list[Check]:
    """Without lanes, whose results are reused from head to head, or runs that may be lanes'."""
    from stacktool.model.settings.lanes import STATUS_PREFIX  # Slow to load, and seldom needed.

    pushes_tags = config.has_lanes and any(lane.by_tag for lane in config.lanes.values())
    return [
        check
        for check in checks
        if not (check.is_bookkeeping or check.name.lower().startswith(STATUS_PREFIX))
        and not (pushes_tags and check.is_from_push)
    ]
