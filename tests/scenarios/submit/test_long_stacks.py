"""Submitting under GitHub's limit on content, and among very many branches."""

import pytest

from tests.support.content_limit import ContentLimit
from tests.support.promises import assert_lists_are_complete


def import_stack(person, size):
    commits = (
        "commit refs/heads/long\ncommitter A <a@example.com> 1700000000 +0000\n"
        f"data <<END\nChange {n}\nEND\nM 100644 inline {n}.cu\ndata <<END\n{n}\nEND\n"
        for n in range(size)
    )
    script = "reset refs/heads/long\nfrom origin/main\n" + "".join(commits)
    person.git("fast-import", "--quiet", stdin=script.encode())
    person.git("switch", "long")


@pytest.mark.long
@pytest.mark.parametrize(("counts_edits", "most_refused"), [(False, 0), (True, 5)])
def test_a_long_stack_keeps_to_the_content_limit(
    alice, github, sandbox, counts_edits, most_refused
):
    import_stack(alice, 90)
    limit = ContentLimit(sandbox, alice.clock.now, counts_edits=counts_edits)

    result = alice.submit("--yes")

    assert result.column("pr") == list(range(1, 91))
    assert "for GitHub's limit of 80 writes a minute" in result.err
    assert counts_edits <= limit.refused <= most_refused
    assert_lists_are_complete(github, result.changes)


def test_a_web_edit_made_while_a_rate_limit_is_waited_out_is_kept(alice, github, sandbox):
    alice.submitted_stack("A")
    alice.amend(replace=("A\n\nAbout A.", "A\n\nAbout A.\n\nMore."))
    sandbox.rate_limit(after_writes=0, retry_after=1)
    sleep = alice.clock.sleep

    def edit_meanwhile(seconds):
        alice.clock.sleep = sleep
        github.edit_body(1, "Stack from", "Look here first.\n\nStack from")
        sleep(seconds)

    alice.clock.sleep = edit_meanwhile
    alice.submit()

    assert "Look here first." in github.body(1)
    assert "More." in github.body(1)


@pytest.mark.parametrize("has_fetched", [True, False])
def test_a_number_is_found_without_listing_all_of_a_users_branches(
    alice, github, sandbox, has_fetched
):
    taken, tip = range(1, 401), github.git("rev-parse", "main")
    refs = sorted(f"refs/heads/gh/alice/{n}/orig" for n in taken)
    with (sandbox.git_dir / "packed-refs").open("a") as packed:
        packed.writelines(f"{tip} {ref}\n" for ref in refs)
    if has_fetched:
        alice.git("fetch", "origin", "refs/heads/gh/alice/400/*:refs/remotes/origin/gh/alice/400/*")
    alice.stack("A", "B")

    first, second = (int(head.split("/")[2]) for head in alice.submit().column("head"))

    assert first == second - 1 > max(taken)
    assert sum("first: 100) { totalCount" in d.query for d in sandbox.graphql_documents) == 1
    if has_fetched:
        assert first == 401
        assert sum("first: 1) { totalCount" in d.query for d in sandbox.graphql_documents) == 1
