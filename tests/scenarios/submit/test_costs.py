"""What a submit costs, counted in requests and processes."""

import pytest

from tests.support.faults import EDIT_PULL, meanwhile

TEN = list("ABCDEFGHIJ")


def test_an_unchanged_stack_costs_one_request_and_amending_the_top_one_push(alice, bob, github):
    alice.submitted_stack(*TEN)
    head = alice.head()
    bob.push_to_trunk("Newer")

    github.assert_cost(lambda: alice.run("submit"), graphql=1)
    assert alice.head() == head

    for state in (alice.path / ".git/stacktool").iterdir():
        state.unlink()
    github.assert_cost(lambda: alice.run("submit"), graphql=1)

    alice.amend({"j.txt": "new\n"})
    github.ref_moves.clear()
    github.assert_cost(lambda: alice.run("submit"), graphql=2, push=1)  # Then a reread.
    assert sorted(ref.split("alice/")[1] for ref, *_ in github.ref_moves) == ["10/head", "10/orig"]

    alice.amend({"a.txt": "new\n"}, at="HEAD~9")
    github.assert_cost(lambda: alice.run("submit"), graphql=2, push=2)  # Bases, then heads.


def test_a_first_submit_reads_only_to_look_to_number_and_to_reread(alice, github):
    alice.stack("A")

    github.assert_cost(lambda: alice.run("submit"), graphql=3, push=2, write=2)


def test_new_words_wait_for_the_code_that_they_describe(alice, github):
    alice.submitted_stack("A")
    alice.amend({"a.txt": "new\n"}, replace=("About A", "More on A"))

    def read_the_code():
        shown.append(github.git("show", "gh/alice/1/head:a.txt"))

    shown = []
    with meanwhile(github.sandbox, EDIT_PULL, "before", read_the_code):
        github.assert_cost(lambda: alice.run("submit"), graphql=3, push=1, write=1)

    assert shown == ["new"]


def test_requests_stay_within_githubs_limits(alice, github, sandbox):
    alice.stack(*TEN, "K", "L")

    writes = github.writes_by(lambda: alice.run("submit"))

    mutations = [count for kind, count in writes if kind == "graphql"]
    assert max(mutations) <= 5 and len(mutations) <= 8 and len(writes) - len(mutations) <= 2
    alice.run("submit")
    assert max(d.query.count("pullRequest(") for d in sandbox.graphql_documents) <= 10


@pytest.fixture
def count_git_processes(tmp_path):
    def count(person, *args):
        trace = tmp_path / "trace"
        trace.write_text("")
        plain_env, person.env = person.env, {**person.env, "GIT_TRACE2": str(trace)}
        person.run(*args)
        person.env = plain_env
        # The name of a process that git itself started has its parent's in front.
        names = [
            line.split("(")[-1] for line in trace.read_text().splitlines() if "cmd_name" in line
        ]
        return sum("/" not in name for name in names)

    return count


@pytest.mark.not_with_git("signing", reason="Each signed commit takes a process.")
def test_git_processes_do_not_grow_with_the_stack(alice, count_git_processes):
    def counts(titles):
        alice.git("switch", "--create", titles[0], "origin/main")
        alice.stack(*titles)
        first, unchanged = (count_git_processes(alice, "submit") for _ in range(2))
        alice.amend({"new.txt": "new\n"}, at=f"HEAD~{len(titles) - 1}")
        status = count_git_processes(alice, "status")
        return first, unchanged, status, count_git_processes(alice, "submit")

    alice.stack("W")
    alice.amend({"w.txt": "new\n"})  # Only a reflog with an amend in it is read in full.
    small, large = counts(["X", "Y"]), counts(TEN)

    assert small == large
    assert min(small) > 0
