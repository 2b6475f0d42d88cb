"""A clone with very many refs, which fetches and pushes without git looking at them."""

import pytest

from tests.support.landing import approved_stack, assert_finished

MANY = 3000

pytestmark = pytest.mark.not_with_git("reftable", reason="The detour is for `packed-refs`.")


def crowd(person):
    head = person.head("origin/main")
    person.git("pack-refs", "--all")
    packed = person.path / ".git/packed-refs"
    lines = [f"{head} refs/remotes/origin/gh/dana/{n}/head\n" for n in range(MANY)]
    packed.write_text("".join([*packed.read_text().splitlines(True)[1:], *lines]))
    person.git("pack-refs", "--all")


def tracked(person):
    listing = person.git("for-each-ref", "--format=%(refname:strip=3) %(objectname)")
    return dict(line.split() for line in listing.splitlines() if line.startswith("gh/alice/"))


@pytest.mark.long
def test_git_does_not_go_through_them_and_tracking_refs_still_follow(alice, bob, github, tmp_path):
    approved_stack(alice, "A")
    crowd(alice)
    alice.submitted_stack("B")
    assert tracked(alice) == github.branches()
    bob.push_to_trunk("Newer")
    alice.env |= {"GIT_TRACE_REFS": str(trace := tmp_path / "refs")}

    alice.run("land", 1)

    # Once, to pick the tips that tell the server what is here.
    assert trace.read_text().count("gh/dana/7/head") == 1
    assert_finished(github, [1])
    assert tracked(alice) == github.branches()
    assert len(alice.git("for-each-ref", "refs/remotes/origin/gh/dana").splitlines()) == MANY
    assert not list((alice.path / ".git").glob("stacktool-*"))


@pytest.mark.long
def test_settings_that_name_the_git_directory_exactly_still_apply(alice, github, tmp_path):
    crowd(alice)
    url = alice.git("remote", "get-url", "origin")
    (tmp_path / "push").write_text(f'[remote "origin"]\npushUrl = {url}\n')
    alice.git("config", f"includeIf.gitdir:{alice.path}/.git.path", tmp_path / "push")
    alice.git("config", f"url.{tmp_path}/nowhere.pushInsteadOf", url)
    alice.stack("A")

    alice.submit()

    assert len(github.branches()) == 3


@pytest.mark.long
@pytest.mark.parametrize("is_crowded", [False, True])
def test_no_garbage_is_collected_while_the_refs_are_out_of_sight(alice, clone_as, is_crowded):
    """A partial clone fetches files during a merge, and git tidies up after each such fetch."""
    lines = "".join(f"{n}\n" for n in range(20))
    alice.push_to_trunk("Lines", {"k.txt": lines})
    alice.commit("A\n", {"k.txt": lines + "end\n"})
    alice.submit()
    alice.github.review(1)
    bob = clone_as("bob", "--filter=blob:none")
    bob.commit("Unpushed\n")
    alice.push_to_trunk("Newer", {"k.txt": "top\n" + lines})
    if is_crowded:
        crowd(bob)
    eager = {"auto": 1, "autoPackLimit": 1, "autoDetach": "false", "pruneExpire": "now"}
    for key, value in eager.items():
        bob.git("config", f"gc.{key}", value)
    bob.git("config", "maintenance.auto", "true")

    bob.run("land", 1)

    assert bob.git("show", "HEAD:unpushed.txt") == "unpushed"
