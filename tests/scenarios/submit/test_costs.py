"""What a submit costs, counted in requests and processes."""

import pytest

TEN = list("ABCDEFGHIJ")


def test_an_unchanged_stack_costs_one_request_and_amending_the_top_one_push(alice, bob, github):
    alice.submitted_stack(*TEN)
    head = alice.head()
    bob.push_to_trunk("Newer")

    assert github.traffic(lambda: alice.run("submit")) == [("graphql", 0)]
    assert alice.head() == head

    for state in (alice.path / ".git/stacktool").iterdir():
        state.unlink()
    assert github.traffic(lambda: alice.run("submit")) == [("graphql", 0)]

    alice.amend({"j.txt": "new\n"})
    assert github.traffic(lambda: alice.run("submit")) == [("graphql", 0), ("push", 2)]

    alice.amend({"a.txt": "new\n"}, at="HEAD~9")
    bases_then_heads = [("graphql", 0), ("push", 9), ("push", 20)]
    assert github.traffic(lambda: alice.run("submit")) == bases_then_heads


def test_a_first_submit_reads_only_to_look_to_number_and_to_reread(alice, github):
    alice.stack("A")

    traffic = github.traffic(lambda: alice.run("submit"))

    assert traffic[:4] == [("graphql", 0), ("graphql", 0), ("push", 3), ("graphql", 1)]
    assert sorted(traffic[4:]) == [("graphql", 0), ("graphql", 1), ("push", 1)]


def test_new_words_wait_for_the_code_that_they_describe(alice, github):
    alice.submitted_stack("A")
    alice.amend({"a.txt": "new\n"}, replace=("About A", "More on A"))

    assert github.traffic(lambda: alice.run("submit"))[1:] == [
        ("push", 2),
        ("graphql", 0),
        ("graphql", 1),
    ]


def test_requests_stay_within_githubs_limits(alice, github, sandbox):
    alice.stack(*TEN, "K", "L")

    writes = github.writes_by(lambda: alice.run("submit"))

    assert [count for kind, count in writes if kind == "push"] == [36, 12]
    mutations = [count for kind, count in writes if kind == "graphql"]
    assert (mutations[:3], sorted(mutations[3:])) == ([5, 5, 2], [2, 2, 2, 3, 3])
    alice.run("submit")
    assert max(d.query.count("pullRequest(") for d in sandbox.graphql_documents) == 10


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

    small, large = counts(["X", "Y"]), counts(TEN)

    assert small == large
    assert min(small) > 0
