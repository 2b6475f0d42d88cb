"""The samples are written after the output of pytest 9, gtest 1.12 and ctest 3.25."""

import pytest

from stacktool.ci.executors.junit import REPORT_BYTES, outcome_of
from stacktool.ci.results.records import JobEnding

PYTEST = b"""<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests">
<testsuite name="pytest" errors="1" failures="1" skipped="2" tests="5">
<testcase classname="" name="test_conv"><error message="collection failure">test_conv.py:1: in top
E   ModuleNotFoundError: No module named 'cudnn'</error></testcase>
<testcase classname="test_gemm" name="test_shape[8]" time="0.001" />
<testcase classname="test_gemm" name="test_sum"><failure message="assert 1 == 2">source</failure>
</testcase>
<testcase classname="test_gemm" name="test_fp8"><skipped type="pytest.xfail" message="" />
</testcase>
<testcase classname="test_gemm" name="test_tf32"><skipped message="no GPU">why</skipped></testcase>
</testsuite></testsuites>"""

GTEST = b"""<testsuites tests="4" failures="1" disabled="1" errors="0" name="AllTests">
<testsuite name="Gemm" tests="4" failures="1" disabled="1" skipped="1" errors="0">
<testcase name="Shape" status="run" result="completed" classname="Gemm" />
<testcase name="Sum" status="run" result="completed" classname="Gemm">
<failure message="gemm.cc:2&#x0A;Expected 1, got 2" type=""><![CDATA[gemm.cc:2]]></failure>
<failure message="gemm.cc:3&#x0A;Expected 3, got 4" type=""><![CDATA[gemm.cc:3]]></failure>
</testcase>
<testcase name="DISABLED_Fp8" status="notrun" result="suppressed" classname="Gemm" />
<testcase name="Tf32" status="run" result="skipped" classname="Gemm" />
</testsuite></testsuites>"""

CTEST = b"""<testsuite name="(empty)" tests="4" failures="1" disabled="1" skipped="1">
<testcase name="shape" classname="shape" status="run"><system-out></system-out></testcase>
<testcase name="sum" classname="sum" status="fail"><failure message=""/>
<system-out>off by one
</system-out></testcase>
<testcase name="fp8" classname="fp8" status="disabled"><system-out>Disabled</system-out></testcase>
<testcase name="tf32" classname="tf32" status="notrun"><skipped message="SKIP_RETURN_CODE=77"/>
</testcase></testsuite>"""

BOMB = '<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><testsuite name="&b;"/>'


def suite(cases):
    return f"<testsuite>{cases}</testsuite>".encode()


PASSING, SKIPPED = suite('<testcase name="a"/>'), suite("<testcase><skipped/></testcase>")


@pytest.mark.parametrize(
    ("report", "failures"),
    [
        (
            PYTEST,
            {
                "test_conv": "test_conv.py:1: in top\n"
                "E   ModuleNotFoundError: No module named 'cudnn'",
                "test_gemm.test_sum": "assert 1 == 2",
            },
        ),
        (GTEST, {"Gemm.Sum": "gemm.cc:2\nExpected 1, got 2"}),
        (CTEST, {"sum": "off by one"}),
    ],
    ids=["pytest", "gtest", "ctest"],
)
def test_each_tool_s_failures_are_named_whatever_the_status(report, failures):
    outcome = outcome_of(True, [report], 1)
    assert (outcome.ending, outcome.passed, outcome.skipped) == (JobEnding.FAILED, 1, 2)
    assert dict(outcome.failures) == failures


@pytest.mark.parametrize(
    ("succeeded", "reports", "ending"),
    [
        (True, [], JobEnding.PASSED),
        (False, [], JobEnding.FAILED),
        (True, [PASSING, SKIPPED], JobEnding.PASSED),
        (False, [PASSING], JobEnding.FAILED),
        (True, [SKIPPED], JobEnding.ALL_SKIPPED),
        (True, [suite("")], JobEnding.ALL_SKIPPED),
        (True, [suite(PASSING.decode())], JobEnding.PASSED),
        (True, [PASSING, b"<testsuite>"], JobEnding.BAD_REPORT),
    ],
)
def test_a_pass_needs_success_and_a_test_that_ran(succeeded, reports, ending):
    assert outcome_of(succeeded, reports, 1).ending is ending


@pytest.mark.parametrize(
    ("report", "words"),
    [
        (b"", "not XML"),
        (b"\xff\x00", "not XML"),
        (b"<html/>", "not JUnit"),
        (b'<?xml version="1.0" encoding="nonsense"?><testsuite/>', "encoding"),
        (BOMB.encode(), "DOCTYPE"),
        (BOMB.encode("utf-16"), "DOCTYPE"),
        (b"<testsuite>" * 5000, "nested"),
        (b'<testsuite errors="1"><testcase name="a"/></testsuite>', "names none"),
    ],
    ids=range(8),
)
def test_a_broken_report_fails(report, words):
    outcome = outcome_of(True, [report], 1)
    assert outcome.ending is JobEnding.BAD_REPORT
    assert words in outcome.reason


def test_the_size_limit_is_for_all_reports_together():
    assert "25 MB" in outcome_of(True, [PASSING.ljust(REPORT_BYTES // 2 + 1)] * 2, 1).reason


def test_every_failure_keeps_a_short_name_of_its_own():
    case = '<testcase name="{}&#10;&#x9b;2J{}"><failure message="{}"/></testcase>'
    cases = "".join(case.format("n" * 400, number, "a b " * 500) for number in range(150))
    failures = outcome_of(False, [suite(cases)], 1).failures
    assert len({name for name, _ in failures}) == 150
    assert all(name.isprintable() and len(name) < 320 for name, _ in failures)
    assert sum(len(excerpt) for _, excerpt in failures) <= 100_000


def test_a_run_in_which_pytest_loaded_nothing_is_cut_short():
    error = b'<testcase name="test_conv"><error message="collection failure"/></testcase>'

    assert outcome_of(False, [b"<testsuite>%s</testsuite>" % error], 0).is_cut_short
    assert not outcome_of(False, [PYTEST], 0).is_cut_short


def test_a_failure_in_a_second_report_is_another_failure():
    names = [failed.name for failed in outcome_of(False, [CTEST, CTEST], 0).failures]

    assert names == ["sum", "sum (in 2 reports)"]


def failing(name, classname="", more=""):
    return f'<testcase classname="{classname}" name="{name}" {more}><failure/></testcase>'


def suites(**cases):
    inner = "".join(f'<testsuite name="{name}">{each}</testsuite>' for name, each in cases.items())
    return f'<testsuites name="AllTests">{inner}</testsuites>'.encode()


def names(*reports):
    return [failed.name for failed in outcome_of(False, reports, 0).failures]


def test_a_failed_gtest_set_up_is_named_after_its_suite():
    assert names(suites(Conv=failing(""))) == ["Conv (outside its tests)"]
    assert names(suites(Conv=failing(""), Pool=failing(""))) == [
        "Conv (outside its tests)",
        "Pool (outside its tests)",
    ]


def test_a_test_without_a_class_is_named_with_all_its_suites():
    nested = f'<testsuite name="fp8">{failing("loads")}</testsuite>'

    assert names(suites(conv=failing("loads"), pool=nested)) == ["conv.loads", "pool.fp8.loads"]


def test_namesakes_are_told_apart_by_suite_or_file_even_if_one_passes():
    passing = '<testcase classname="Io" name="loads"/>'
    in_files = "".join(failing("loads", "loads", f'file="{file}"') for file in ("a.js", "b.js"))

    assert names(suites(conv=failing("loads", "Io"), pool=passing)) == ["Io.loads (conv)"]
    assert names(suites(conv=passing, pool=failing("loads", "Io"))) == ["Io.loads (pool)"]
    assert names(suites(undefined=in_files)) == ["loads (a.js)", "loads (b.js)"]


def test_two_failures_of_one_name_count_twice_unless_one_is_pytest_s_teardown():
    teardown = '<testcase classname="t" name="a"><error message="failed on teardown"/></testcase>'

    assert names(suite(failing("a", "t") * 2)) == ["t.a", "t.a (2 times)"]
    assert names(suite(failing("a", "t") + teardown)) == names(suite(teardown)) == ["t.a"]


MAY_FAIL = """<testsuite failures="{}"><testcase name="a"/><testcase name="b" status="run">
<skipped message="TEST_CASE tagged with !mayfail"/><failure message="n == 3" type="CHECK">
FAILED:
with expansion: 2 == 3</failure></testcase></testsuite>"""
FLAKY = """<testsuite failures="{}" errors="1"><testcase name="a"><flakyFailure/>
<flakyError><stackTrace>at A.a</stackTrace></flakyError></testcase></testsuite>"""


@pytest.mark.parametrize(
    ("report", "reason"),
    [
        (MAY_FAIL.format(0), "1 test passed, 1 skipped"),
        (MAY_FAIL.format(1), "1 test failed"),
        (FLAKY.format(1), "1 test passed (1 on a rerun)"),
        (FLAKY.format(2), "the test report is broken: it counts failures but names none"),
        ("<testsuite><testcase><skipped/><error/></testcase></testsuite>", "1 test failed"),
        ("<testsuite><testcase><failure/><rerunFailure/></testcase></testsuite>", "1 test failed"),
        ('<testsuite><testcase result="interrupted"/></testsuite>', "1 test failed"),
        ('<failsafe-summary result="254"/>', "the report lists no tests"),
    ],
)
def test_a_failure_counts_unless_its_runner_tolerates_it(report, reason):
    assert outcome_of(True, [report.encode()], 0).reason == reason


@pytest.mark.parametrize("escape", ["\x1b", "&#27;", "&#x1B;", "#x1B", "&amp#27;"])
def test_colours_and_control_characters_do_not_break_a_report(escape):
    case = f'<testcase name="a"><failure>{escape}[1;31mred\0&#7;&#10;2</failure></testcase>'

    assert outcome_of(False, [suite(case)], 0).failures == (("a", "red\n2"),)


@pytest.mark.parametrize(
    ("cases", "failure"),
    [
        ('<error message="no libcuda"/>', ("conv (outside its tests)", "no libcuda")),
        (
            '<testcase name="conv"><error message="exited with error code 1"/></testcase>'
            "<system-out><![CDATA[off by one]]></system-out>",
            ("conv", "off by one\nexited with error code 1"),
        ),
        (
            '<testcase classname="conv pads" name="conv pads"><failure>Expected: 3\n'
            + "    at run (jest-circus/run.js:1:1)\n" * 20
            + "</failure></testcase>",
            ("conv pads", "Expected: 3"),
        ),
        (
            '<testcase classname="pads" name="pads" status="notrun">'
            '<skipped message="Unable to find executable"/></testcase>',
            ("pads", "Unable to find executable"),
        ),
        (
            '<testcase classname="conv.global" name="pads"><failure message="n == 3">\n'
            "FAILED:\n2 == 3</failure></testcase>",
            ("conv.global.pads", "FAILED:\n2 == 3"),
        ),
    ],
    ids=["suite", "bazel", "jest", "ctest", "catch2"],
)
def test_the_cause_of_a_failure_is_shown(cases, failure):
    assert outcome_of(True, [suites(conv=cases)], 0).failures == (failure,)


def test_a_suite_that_names_none_of_its_failures_leaves_the_run_unexplained():
    silent = b'<testsuite failures="2"><testcase name="a"/></testsuite>'

    assert outcome_of(False, [CTEST, silent], 0).is_cut_short
