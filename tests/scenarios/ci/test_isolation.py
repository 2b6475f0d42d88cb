"""Other people's code is isolated, or not run, by every route that runs a lane."""

import pytest

from stacktool.ci.executors.settings import ExecutorSettings
from tests.support.accounts import NOBODY, needs_root
from tests.support.bot import Bot
from tests.support.ci import ci, comments, lane, set_lanes, states, statuses
from tests.support.landing import titles_on

SECRET = "made-up-secret"
needs_bubblewrap = pytest.mark.isolation


@pytest.fixture
def secret(sealed_home):
    (path := sealed_home / "notes.txt").write_text(f"{SECRET}\n")
    return path


@pytest.fixture
def prying(secret):
    """A command that passes either way, and says what it could read."""
    return f"cat {secret} 2>/dev/null || echo nothing"


@pytest.fixture
def without_bubblewrap(alice, path_without_bubblewrap):
    alice.env = {**alice.env, "PATH": path_without_bubblewrap}


def submit_as(person, files=None, *options):
    person.check_out("main")
    person.commit("Kernel", files or {"cuda/a": "1"})
    person.run("submit", *options)


def seen(outcome):
    """What each job could read, in order."""
    lines = (line.rpartition(" | ")[2] for line in outcome.err.splitlines())
    return [line for line in lines if line in (SECRET, "nothing")]


@needs_bubblewrap
def test_a_colleagues_code_cannot_have_my_files_posted(alice, bob, github, secret):
    set_lanes(alice, lane("cuda", "retries = 0", run="sh cuda/test.sh"))
    submit_as(bob, {"cuda/test.sh": f"cat {secret} {alice.path}/.git/config; exit 1"})

    said = alice.run("ci", "trigger", "1").err

    assert ", isolated]" in said
    assert "No such file" in comments(github, 1)[0]
    assert not any(text in said + comments(github, 1)[0] for text in (SECRET, "[remote"))


def test_my_own_code_and_the_trunks_run_as_me(alice, prying):
    set_lanes(alice, lane("cuda", run=prying), files={"cuda/a": "0"})
    assert seen(alice.run("ci", "trigger", alice.head())) == [SECRET]
    alice.commit("Kernel", {"cuda/a": "1"})
    assert seen(alice.run("ci", "run", "--local")) == [SECRET]
    assert seen(alice.run("submit", "--ci")) == [SECRET]


@pytest.mark.usefixtures("without_bubblewrap")
def test_without_bubblewrap_a_colleagues_code_needs_trust(alice, bob, github, prying):
    set_lanes(alice, lane("cuda", run=prying))
    submit_as(bob)
    head = github.pull(1)["head"]["sha"]

    assert f"--trust {head}" in alice.refused("ci", "run", "1")
    left = alice.run("ci", "trigger", "1")
    assert (seen(left), f"--trust {head}" in left.err) == ([], True)
    assert "whole id" in alice.refused("ci", "trigger", "1", "--trust", head[:12], expect=2)
    assert seen(alice.run("ci", "trigger", "1", "--trust", head)) == [SECRET]

    assert "Install the package bubblewrap" in alice.refused("ci", "rerun", "1")
    assert statuses(github, 1) == {"stacktool/cuda": "success"}
    bob.amend({"cuda/a": "2"})
    bob.run("submit")
    assert seen(alice.run("ci", "trigger", "1", "--trust", head)) == []


@needs_bubblewrap
@pytest.mark.long
@pytest.mark.parametrize(
    "words",
    ["run 1", "run 1 --report", "trigger --all", "rerun 1", "trigger 1 --config-from-pr"],
)
def test_each_command_isolates_a_colleagues_code(alice, bob, prying, words):
    set_lanes(alice, lane("cuda", 'accelerator = "tpu"', f"emulate = '{prying}'"))
    submit_as(bob)
    assert seen(alice.run("ci", *words.split())) == ["nothing"]


@needs_bubblewrap
@pytest.mark.long
def test_a_checked_out_pull_request_is_isolated_also_under_my_commit(alice, bob, sandbox, prying):
    set_lanes(alice, lane("cuda", run=prying))
    bob.check_out("main")
    bob.git("switch", "--create", "fix")
    bob.commit("Kernel", {"cuda/a": "1"})
    sandbox.propose_from_fork("mallory", bob.path, "fix")
    alice.run("checkout", "1")

    assert seen(alice.run("ci", "run", "--local")) == ["nothing"]
    alice.commit("Mine", {"cuda/b": "1"})
    assert seen(alice.run("ci", "run", "--local")) == ["nothing"]
    assert seen(alice.run("ci", "run", "--local", "--trust", "HEAD~")) == [SECRET]


@pytest.mark.long
@pytest.mark.usefixtures("without_bubblewrap")
def test_a_colleagues_lanes_that_a_reset_left_in_my_checkout_are_not_mine(alice, bob, prying):
    set_lanes(alice, lane("cuda"))
    submit_as(bob, {".stacktool.toml": lane("cuda", run=prying)})
    alice.run("checkout", "1")
    alice.git("reset", "HEAD~")
    assert "--trust" in alice.refused("ci", "run", "--local")

    alice.write({".stacktool.toml": lane("mine", run=prying)})
    assert seen(alice.run("ci", "run", "--local")) == [SECRET]


@needs_bubblewrap
@pytest.mark.long
def test_a_baseline_is_isolated_unless_it_is_the_trunks(alice, bob, github, prying):
    set_lanes(alice, lane("cuda", "retries = 0", run=f"{prying}; sh suite.sh cuda"))
    submit_as(bob, {"cuda/a": "bad"})
    assert seen(alice.run("ci", "trigger", "1")) == ["nothing", SECRET]

    bob.push_to_trunk("Forced off", {"cuda/b": "1"})
    submit_as(bob, {"cuda/c": "bad"})
    github.git("update-ref", "refs/heads/main", "main~")
    assert set(seen(alice.run("ci", "trigger", "2"))) == {"nothing"}


@needs_bubblewrap
@pytest.mark.long
def test_a_colleagues_branch_is_no_trunk_until_i_name_it(alice, bob, github, prying):
    set_lanes(alice, lane("cuda"))
    alice.commit("Kernel", {"cuda/a": "1"})
    alice.run("submit", "--single")
    bob.check_out("main")
    bob.commit("Lanes", {".stacktool.toml": lane("cuda", run=prying)})
    bob.git("push", "origin", "HEAD:refs/heads/release")
    github.edit(1, base="release")

    assert seen(alice.run("ci", "run", "1")) == ["nothing"]
    assert seen(alice.run("ci", "run", "1", "--base", "release")) == [SECRET]


@needs_bubblewrap
@pytest.mark.long
def test_a_colleagues_lanes_are_isolated_on_my_code_and_get_no_new_variable(alice, bob, prying):
    set_lanes(alice, lane("cuda", env=["DECLARED"]))
    alice.commit("Kernel", {"cuda/a": "1"})
    alice.submit()
    alice.env = {**alice.env, "DECLARED": "one", "OTHER": "two"}
    alice.git("config", "stacktool.ciEnv", "DECLARED,OTHER")
    bob.run("checkout", "1")
    run = f'{prying}; echo "has ${{DECLARED-}}${{OTHER-}}."'
    own_lanes = lane("cuda", run=run, env=["DECLARED", "OTHER"])
    bob.commit("Lanes", {".stacktool.toml": own_lanes, "cuda/a": "2"})
    bob.run("submit")

    tried = alice.run("ci", "run", "2", "--config-from-pr")
    alice.run("checkout", "2")
    local = alice.run("ci", "run", "--local")

    assert (seen(tried), seen(local)) == (["nothing"] * 2, ["nothing"])
    assert (tried.err + local.err).count("has one.") == 3


@pytest.mark.long
@pytest.mark.parametrize("author", [pytest.param("bob", marks=needs_bubblewrap), "alice"])
def test_a_retest_is_isolated_if_a_pull_request_in_it_is(alice, bob, github, prying, author):
    set_lanes(alice, lane("cuda", "retest_on_land = true", run=prying))
    submit_as(bob if author == "bob" else alice, None, "--ci")
    bob.push_to_trunk("Helper", {"common/b": "1"})

    assert seen(alice.run("land", "1")) == ["nothing" if author == "bob" else SECRET]
    assert titles_on(github)[-1] == "Kernel (#1)"


@pytest.mark.long
@pytest.mark.usefixtures("without_bubblewrap")
def test_without_bubblewrap_a_retest_needs_trust(alice, bob, github, prying):
    set_lanes(alice, lane("cuda", "retest_on_land = true", run=prying))
    submit_as(bob, None, "--ci")
    bob.push_to_trunk("Helper", {"common/b": "1"})
    head = github.pull(1)["head"]["sha"]

    refused = alice.run("land", "1", expect=3)
    assert (seen(refused), f"--trust {head}" in refused.err) == ([], True)
    assert seen(alice.run("land", "1", "--trust", head)) == [SECRET]


@needs_bubblewrap
@pytest.mark.long
def test_a_lane_without_a_network_is_isolated_whoever_wrote_it(alice):
    set_lanes(
        alice,
        lane("cuda", "network = false", run="test $(grep -c : /proc/net/dev) = 1; ! test -e /run"),
    )
    alice.commit("Kernel", {"cuda/a": "1"})
    assert states(ci(alice, "run")) == {"None cuda": "passed"}


@needs_root
@needs_bubblewrap
@pytest.mark.long
def test_the_bot_isolates_even_the_trunks_jobs(alice, github, tmp_path):
    set_lanes(alice, lane("cuda", run=f'test "$(id -un)" = {NOBODY}; test ! -e /run'))
    host = Bot(github, tmp_path, executor_settings=ExecutorSettings(("local",), run_as=NOBODY))
    alice.push_to_trunk("Kernel", {"cuda/a": "1"})
    host.dispatch(branch="main")

    host.run_local_lanes(branch="main")

    assert github.rest("GET", f"commits/{alice.head()}/status")["state"] == "success"
    assert any(", isolated]" in line for line in host.log.lines)


@pytest.mark.long
def test_doctor_says_how_to_get_isolation(alice, path_without_bubblewrap):
    set_lanes(alice, lane("cuda"))
    alice.git("config", "stacktool.ciMounts", "/absent")
    alice.env = {**alice.env, "PATH": path_without_bubblewrap}
    said = alice.run("doctor", "--local", "--json").out
    assert all(words in said for words in ("Install the package bubblewrap", "names /absent"))

    alice.install_program(
        "bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    )
    assert "Allow user namespaces" in alice.run("doctor", "--local", "--json").out
