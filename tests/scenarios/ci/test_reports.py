"""What a lane's report and output become on GitHub."""

import pytest

from tests.support.actions import Outcome, Runner, workflow
from tests.support.ci import (
    ON_ACTIONS,
    as_generated_workflow,
    blockers,
    ci,
    comments,
    lane,
    set_lanes,
    set_remote_lanes,
)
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
    assert "5000 tests failed" in blockers(alice)[0]
    assert "4990 more tests" in alice.run("ci", "status", expect=None).out
    assert "cannot fetch https://***@example.com" in comment
    assert "Zq5" not in f"{answer} {comment} {message}"


LEAKS = """
echo "using $DEPLOY_KEY at https://$(cat leaky/token)@example.com"
echo "key=$DEPLOY_KEY" > "$STACKTOOL_OUTPUT"
if [ "$STACKTOOL_LANE" = named ]; then
  failure="<failure message='$(cat leaky/token) was refused: KEY = value'/>"
  echo "<testsuite><testcase name='login[$DEPLOY_KEY]'>$failure</testcase></testsuite>" \\
    > "$STACKTOOL_JUNIT"
fi
exit 1
"""


@pytest.mark.parametrize("executor", ["local", "slurm", "actions"])
def test_a_secret_that_a_lane_prints_is_neither_shown_nor_stored(
    alice, github, sandbox, sealed_home, executor
):
    keys = (f'executor = "{executor}"', "retries = 0")
    more = {"run": "sh leaky/run", "folders": ["leaky"], "env": ["DEPLOY_KEY"]}
    lanes = (lane(name, *keys, **more) for name in ("named", "bare"))
    set_remote_lanes(alice, *lanes)
    alice.commit("Leak", {"leaky/run": LEAKS, "leaky/token": TOKEN})
    alice.submit()
    alice.install_program("sbatch", "SLURM_JOB_ID=7 bash >/dev/null 2>&1; echo 7")
    alice.install_program("squeue", "true")
    runner = Runner(sandbox, as_generated_workflow(github, {"DEPLOY_KEY": "Zq5-made-up"}))
    usual_env = alice.env

    alice.env = usual_env | {"DEPLOY_KEY": "Zq5-made-up"}
    started = alice.run("ci", "trigger", "--env", "DEPLOY_KEY", expect=None)
    alice.env = usual_env
    left_by_jobs = (sealed_home / ".cache").rglob("*")
    on_disk = [p.read_bytes() for p in left_by_jobs if p.is_file() and "checkout" not in p.parts]
    runner.work()
    ended = alice.run("ci", "trigger", expect=None)

    (comment,) = comments(github, 1)
    for text in ("using *** at https://***@", "login[***]", "*** was refused: KEY = value"):
        assert text in comment
    stored = github.git("log", "--format=%B", "--glob=refs/stacktool/ci/results")
    assert '"key": "***"' in stored
    assert bool(on_disk) == (executor == "slurm")
    assert all(path.stat().st_mode & 0o77 == 0 for path in sealed_home.glob(".cache/*/slurm/*"))
    assert "Zq5" not in f"{started} {ended} {comment} {stored} {on_disk}"


def test_only_names_are_taken_from_an_artifact_that_nobody_masked(alice, github, sandbox):
    own = [f'[ci.lanes.{name}]\n{ON_ACTIONS}\nworkflow = "e2e.yml"\nretries = 0' for name in "abc"]
    set_lanes(alice, *own, files={".github/workflows/e2e.yml": workflow(["ticket", "commit"])})
    alice.commit("Kernel")
    alice.submit("--ci")
    case = '<testcase name="login[{0}]"><failure>{0} failed</failure></testcase>'
    report = f"<testsuite>{case}</testsuite>"
    artifacts = iter(
        [
            {"junit": {"a.xml": report.format("Zq5-made-up")}, "stacktool": {"masked": ""}},
            {"stacktool": {"log": "Zq5-made-up"}},
            {"junit": {"a.xml": report.format("guest"), "masked": ""}},
        ]
    )
    Runner(sandbox, lambda run: Outcome("failure", next(artifacts))).work()

    shown = alice.run("ci", "trigger", expect=None)

    (comment,) = comments(github, 1)
    stored = github.git("log", "--format=%B", "--glob=refs/stacktool/ci/results")
    assert comment.count("the artifact has no file `masked`") == 2
    assert comment.count("`login[") == 2
    assert "login[guest]" in comment
    assert "guest failed" in comment
    assert "Zq5" not in f"{shown} {comment} {stored}"
