"""A revision keeps or gets its repository, whose view policy covers it."""

import pytest

from tests.support.phabricator import adding, ask_for_revisions, phabricator_fixture  # noqa: F401

CALLSIGN = {".arcconfig": '{"repository.callsign": "KERN"}'}


@pytest.fixture(autouse=True)
def configured_trunk(alice):
    ask_for_revisions(alice)


def repositories(phabricator):
    return [revision["repositoryPHID"] for revision in phabricator.revisions()]


def test_the_sandbox_gives_a_revision_the_repository_of_its_new_diff_even_if_none(phabricator):
    repository = phabricator.add_repository("KERN")
    phabricator.create(repositoryPHID=repository)
    assert repositories(phabricator) == [repository]

    phabricator.update(1, adding("other.txt"))

    assert repositories(phabricator) == [None]


def test_the_trunk_s_callsign_puts_a_new_revision_under_the_view_policy(alice, bob, phabricator):
    phabricator.add_repository("OPEN", alice.github.sandbox.clone_url)
    private = phabricator.add_repository("KERN", view=phabricator.phid("@alice"))
    bob.push_to_trunk("Use arc", CALLSIGN)
    alice.commit("A", {"a": "1"})
    alice.rebase_on_trunk()
    alice.commit("Escape", {".arcconfig": '{"repository.callsign": "OPEN"}'})

    alice.submit()

    seen = phabricator.call("differential.revision.search", "alice")["data"]
    assert [each["fields"]["repositoryPHID"] for each in seen] == [private, private]
    assert phabricator.revisions() == []  # as Bob


def test_a_new_diff_keeps_the_repository_or_finds_it_by_url(alice, sandbox, phabricator):
    alice.stack("A", "B")
    alice.submit()
    assert repositories(phabricator) == [None, None]
    by_url = phabricator.add_repository("KERN", f"ssh://git@{sandbox.host}/acme/kernels.git")
    chosen = phabricator.add_repository("MOVED")
    phabricator.edit(1, {"repositoryPHID": chosen})
    alice.amend({"a.txt": "new\n"}, at="HEAD~")
    alice.amend({"b.txt": "new\n"})

    alice.submit()

    assert len(phabricator.diffs(1)) == 2
    assert repositories(phabricator) == [chosen, by_url]


def test_no_diff_is_sent_until_its_repository_is_certain(alice, bob, sandbox, phabricator):
    alice.commit("Fix")
    sandbox.propose_from_fork("mallory", alice.path, "topic")
    for callsign in ("ONE", "TWO"):
        phabricator.add_repository(callsign, sandbox.clone_url)
    assert "more than once: Two and One" in alice.refused("phab", "import", "1", expect=2)
    bob.push_to_trunk("Use arc", CALLSIGN)
    assert "no repository with the callsign KERN" in alice.refused("phab", "import", "1", expect=2)
    repository = phabricator.add_repository("KERN")

    alice.run("phab", "import", "1")

    assert repositories(phabricator) == [repository]
