"""The text of a pull request's one CI comment. It holds no time, so it changes only with news."""

import re
from collections.abc import Collection, Iterator, Sequence
from urllib.parse import quote

from stacktool.ci.changes import TestedTree
from stacktool.ci.executors.output import plain
from stacktool.ci.rows import Blame, BlamedFailures, JobRow, RowState
from stacktool.ci.verdicts import JobStage
from stacktool.model import limits
from stacktool.model.markdown import code_span
from stacktool.model.pulls.pull import Check, CheckState
from stacktool.model.text import readable
from stacktool.model.words import counted, listed

TOPIC = "ci"

_TESTS_SHOWN = 10
_EXCERPTS_SHOWN = 3
_ROOM = limits.BODY_LENGTH - 1000
# Our comment is an insider's, so a test's output could otherwise link the PR to a revision.
_IN_ANNOUNCEMENT = re.compile(" (?=this pull request|from Phabricator)", re.IGNORECASE)
_HEADINGS = {
    Blame.NEW: "New failures",
    Blame.FLAKY: "Flaky: passed on a retry of the same inputs",
    Blame.TRUNK: "Broken on the trunk: these fail at the stack's base too",
    Blame.UNSTABLE: "Unstable: these do not block landing",
}


def comment_text(
    subject: TestedTree,
    rows: Sequence[JobRow],
    checks: Sequence[Check],
    failing_at_base: Collection[str],
) -> str:
    blocks = [f"### CI for {subject.head}: {_headline(rows, checks)}"]
    for blame, heading in _HEADINGS.items():
        found = [(row, each) for row in rows for each in row.findings if each.blame is blame]
        blocks += [f"#### {heading}"] * bool(found)
        blocks += [block for row, finding in found for block in _about_finding(row, finding)]
    blocks += ["#### Lanes", *map(_about_row, rows)]
    if checks:
        blocks += ["#### Other checks", *_about_checks(checks, failing_at_base)]
    text = ""
    for block in blocks:
        joint = "\n" if block.startswith("- ") and text.rpartition("\n")[2][:2] == "- " else "\n\n"
        if len(text) + len(block) > _ROOM:
            text += "\n\nThe rest does not fit; `stacktool ci status` shows it."
            break
        text += joint + block
    return _IN_ANNOUNCEMENT.sub("\N{NO-BREAK SPACE}", plain(readable(text.strip())))


def _headline(rows: Sequence[JobRow], checks: Sequence[Check]) -> str:
    required = [row for row in rows if row.is_required and not row.is_satisfied]
    failed = sum(row.stage is JobStage.FAILED for row in required)
    failed += sum(check.state is CheckState.FAILED for check in checks)
    waiting = len(required) + sum(check.state is not CheckState.PASSED for check in checks) - failed
    if failed or waiting:
        return listed([f"{failed} failed"] * bool(failed) + [f"{waiting} to come"] * bool(waiting))
    if any(row.findings or row.stage is JobStage.SUSPENDED for row in rows):
        return "nothing blocks landing"
    return "passed" if any(row.verdict for row in rows) else "no lane ran"


def _about_row(row: JobRow) -> str:
    state = row.state()
    shown = f"**{state}**" if state is RowState.FAILED else state
    link = _link(row.last.url if row.last else None)
    return f"- {code_span(row.title)} {shown}: {code_span(row.reason)}{link}"


def _about_finding(row: JobRow, finding: BlamedFailures) -> Iterator[str]:
    attempt, failures = finding.attempt, finding.failures
    where = f"{code_span(row.title)}{' (emulated)' * attempt.emulated}{_link(attempt.url)}"
    if not failures:
        yield f"- {where}: {code_span(attempt.reason)}{_excerpt(attempt.tail)}"
    for place, failure in enumerate(failures[:_TESTS_SHOWN]):
        excerpt = _excerpt(failure.excerpt) if place < _EXCERPTS_SHOWN else ""
        yield f"- {where}: {code_span(failure.test)}{excerpt}"
    if unshown := failures[_TESTS_SHOWN:]:
        yield f"- {where}: {counted(len(unshown), 'more test')}"


def _about_checks(checks: Sequence[Check], failing_at_base: Collection[str]) -> Iterator[str]:
    for check in checks:
        if check.state is CheckState.FAILED:
            blame = "fails at the stack's base too" if check.name in failing_at_base else "new"
            yield f"- {code_span(check.name)} **failed**: {blame}{_link(check.url)}"
        elif check.state is CheckState.PENDING:
            yield f"- {code_span(check.name)} pending{_link(check.url)}"
    if passed := [code_span(check.name) for check in checks if check.state is CheckState.PASSED]:
        yield f"- passed: {listed(passed, 20)}"


def _excerpt(text: str) -> str:
    """Inside a fence that it cannot close."""
    lines = text.strip().splitlines()
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return "".join(f"\n  {line}".rstrip(" ") for line in (f"{fence}text", *lines, fence)) * bool(
        lines
    )


def _link(url: str | None) -> str:
    if not (url and url.startswith(("https://", "http://"))):
        return ""
    return f" ([log]({quote(url, safe=':/?&=#%+,;~', errors='replace')}))"
