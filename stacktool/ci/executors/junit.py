"""A run's outcome, from its exit status and its JUnit reports."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from stacktool.ci.executors.output import plain
from stacktool.ci.executors.spec import FailedTest, JobOutcome
from stacktool.ci.results.records import JobEnding
from stacktool.model.text import digest
from stacktool.model.words import counted

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

REPORT_BYTES = 25_000_000  # for all of one run's reports together
TOO_LARGE = "it is larger than 25 MB"

_ELEMENTS = 1_000_000
_DEPTH = 32
_NAME_LENGTH = 300
_EXCERPT_LENGTH = 1_000
_EXCERPT_LINES = 12
# Every failure keeps its name, or a new one could hide behind the trunk's.
_EXCERPTS = 100
_FIRST_STATUS_OF_THE_SHELL = 126
# gtest and ctest say in an attribute that a test did not run, not always in an element.
_NOT_RUN = {"notrun", "disabled", "skipped", "suppressed"}


class BadReportError(Exception):
    """A JUnit report cannot be used. The message says why."""


@dataclass
class _Counts:
    passed: int = 0
    skipped: int = 0
    failures: dict[str, str] = field(default_factory=dict)
    reports_failing: Counter[str] = field(default_factory=Counter)  # by test
    has_uncollected: bool = False


def outcome_of(
    succeeded: bool,
    reports: Sequence[bytes],
    seconds: float,
    failure_reason: str = "the command failed",
    *,
    has_crashed: bool = False,
) -> JobOutcome:
    """A pass needs both: success, and reports (if any) with a pass and no failure."""
    counts = _Counts()
    try:
        if sum(map(len, reports)) > REPORT_BYTES:
            raise BadReportError(TOO_LARGE)
        for report in reports:
            _count(_parse(report), counts)
    except BadReportError as error:
        return bad_report(error, seconds)
    failures = tuple(FailedTest(*failure) for failure in counts.failures.items())
    # After a file that it cannot import, pytest runs no test at all.
    never_began = counts.has_uncollected and not counts.passed
    if failures:
        ending, reason = JobEnding.FAILED, f"{counted(len(failures), 'test')} failed"
        if has_crashed or never_began:
            reason += f", and {failure_reason}" if has_crashed else " to load, and none passed"
    elif not succeeded:
        ending, reason = JobEnding.FAILED, failure_reason
    elif not reports:
        ending, reason = JobEnding.PASSED, "succeeded, with no test report"
    elif counts.passed:
        ending, reason = JobEnding.PASSED, f"{counted(counts.passed, 'test')} passed"
        reason += f", {counts.skipped} skipped" if counts.skipped else ""
    elif counts.skipped:
        ending, reason = JobEnding.ALL_SKIPPED, f"all tests were skipped ({counts.skipped})"
    else:
        ending, reason = JobEnding.ALL_SKIPPED, "the report lists no tests"
    return JobOutcome(
        ending,
        reason,
        seconds,
        passed=counts.passed,
        skipped=counts.skipped,
        failures=failures,
        is_cut_short=has_crashed or never_began,
    )


def is_crash(status: int) -> bool:
    """Whether an exit status means a signal, or a program that the shell could not start."""
    return not 0 <= status < _FIRST_STATUS_OF_THE_SHELL


def bad_report(error: BadReportError, seconds: float) -> JobOutcome:
    return JobOutcome(JobEnding.BAD_REPORT, f"the test report is broken: {error}", seconds)


def _parse(report: bytes) -> "Element":
    """Refuses what would grow far beyond its size: entities, and endless or deep elements."""
    from xml.etree import ElementTree
    from xml.parsers import expat

    builder = ElementTree.TreeBuilder()
    depth = elements = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, elements
        depth, elements = depth + 1, elements + 1
        if depth > _DEPTH or elements > _ELEMENTS:
            raise BadReportError("its elements are too many or too deeply nested")
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse_doctype(*_: object) -> None:
        raise BadReportError("it has a DOCTYPE")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse_doctype
    try:
        parser.Parse(report, True)
    except expat.ExpatError as error:
        raise BadReportError(f"it is not XML ({error})") from None
    except (LookupError, ValueError):
        raise BadReportError("its encoding is not supported") from None
    root = builder.close()
    if root.tag not in {"testsuites", "testsuite"}:
        raise BadReportError("it is not JUnit XML")
    return root


def _count(root: "Element", counts: _Counts) -> None:
    import junitparser

    case_type: Any = junitparser.TestCase  # Its methods have no annotations.
    failing: set[str] = set()
    for element in root.iter("testcase"):
        case = case_type.fromelem(element)
        results = case.result
        problems = [result for result in results if not isinstance(result, junitparser.Skipped)]
        if problems or element.get("status") in {"fail", "failed"}:
            name = _name(case.classname, case.name)
            if name not in failing:
                failing.add(name)
                _add_failure(counts, name, problems, case)
            counts.has_uncollected |= any(p.message == "collection failure" for p in problems)
        elif results or _NOT_RUN & {element.get("status"), element.get("result")}:
            counts.skipped += 1
        else:
            counts.passed += 1
    if not failing:
        for suite in (root, *root.iter("testsuite")):
            if any(suite.get(total, "").strip("0 ") for total in ("failures", "errors")):
                raise BadReportError("it counts failures but names none")


def _add_failure(counts: _Counts, name: str, problems: Sequence[Any], case: Any) -> None:
    """A suite may run once for each data type, and the trunk may break only one of those runs."""
    counts.reports_failing[name] += 1
    if (times := counts.reports_failing[name]) > 1:
        name = f"{name} (in {times} reports)"
    excerpt = _excerpt(problems, case) if len(counts.failures) < _EXCERPTS else ""
    counts.failures.setdefault(name, excerpt)


def _name(group: str | None, test: str | None) -> str:
    # ctest repeats the name as the class; gtest leaves the name out for a suite's set-up.
    whole = ".".join(dict.fromkeys(part for part in (group, test) if part))
    name = " ".join(plain(whole).split()) or "(unnamed)"
    if len(name) <= _NAME_LENGTH:
        return name
    return f"{name[:_NAME_LENGTH]}...{digest(name)}"  # Long names often differ only at the end.


def _excerpt(problems: Sequence[Any], case: Any) -> str:
    """The start of the message, or else the end of the traceback or output."""
    message, text = (problems[0].message or "", problems[0].text or "") if problems else ("", "")
    # ctest's message is empty or one word, and pytest's for an import error has two.
    is_informative = len(message.split(maxsplit=2)) > 2
    detail = "" if is_informative else text.strip() or case.system_out or case.system_err or ""
    if detail.strip():
        lines = detail.strip()[-_EXCERPT_LENGTH:].split("\n")[-_EXCERPT_LINES:]
    else:
        lines = message.strip()[:_EXCERPT_LENGTH].split("\n")[:_EXCERPT_LINES]
    return plain("\n".join(lines)).strip()
