"""What a lane's report and output become on GitHub."""

from tests.support.ci import ci, comments, lane, set_lanes
from tests.support.phabricator import phabricator_fixture  # noqa: F401

TOKEN = "ghp_" + "Zq5" * 12  # made up


def test_thousands_of_failures_are_counted_and_a_token_in_them_is_masked(
    alice, github, phabricator
):
    failure = f'<failure message="cannot fetch https://{TOKEN}@example.com"/>'
    cases = "".join(f'<testcase name="t{n}">{failure}</testcase>' for n in range(5000))
    set_lanes(
        alice,
        '[revisions]\nsource = "phabricator"',
        lane("cpu", "retries = 0", run='cp cpu/report "$STACKTOOL_JUNIT"'),
        files={"cpu/report": '<testsuite><testcase name="t"/></testsuite>'},
    )
    alice.commit("Break all", {"cpu/report": f"<testsuite>{cases}</testsuite>"})
    alice.submit()

    answer = ci(alice, "run", "--report", expect=1)

    (comment,) = comments(github, 1)
    (message,) = phabricator.sandbox.build_messages()
    assert "4990 more tests" in comment.replace(",", "")
    assert "cpu: 4500 more tests" in [unit["name"].replace(",", "") for unit in message.unit]
    assert "cannot fetch https://***@example.com" in comment
    assert "Zq5" not in f"{answer} {comment} {message}"
