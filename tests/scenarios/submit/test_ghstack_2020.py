"""Stacks as ghstack left them in 2020: each base is the head below, and the trailers are older."""

import pytest

from tests.support.landing import assert_finished, land, message_on, titles_on
from tests.support.promises import assert_lists_are_complete, assert_nothing_is_stray

RESOLVED = "ghstack-source-id: {tree}\nPull Request resolved: {url}\n"
METADATA = "gh-metadata: acme kernels {number} {slot}/head\n"
POISON = "\n\n[ghstack-poisoned]"


def submit_as_in_2020(person, trailers):
    """Opens or updates a PR for each commit, with git and REST alone. Slots start at 0."""
    github, tips = person.github, person.github.branches()
    below = orig = person.git("merge-base", "origin/main", "HEAD")
    commits = person.git("rev-list", "--reverse", f"{below}..").split()
    texts = [person.message(commit).split("\n\n")[:2] for commit in commits]

    def made(tree, message, *parents):
        options = (word for parent in parents for word in ("-p", parent))
        return person.git("commit-tree", f"{tree}^{{tree}}", *options, stdin=message.encode())

    for number, (commit, (title, text)) in enumerate(zip(commits, texts, strict=True), 1):
        slot, text = f"gh/alice/{number - 1}", text.strip()
        if old_head := tips.get(f"{slot}/head"):
            base, note = tips[f"{slot}/base"], f'Update on "{title}"\n\n{text}{POISON}'
            if is_moved := base != below:
                can_follow = person.git("merge-base", base, below) == base
                base = below if can_follow else made(below, f"Update base for {note}", base, below)
            head = made(commit, note, old_head, *[base] * is_moved)
        else:
            base, head = below, made(commit, f"{title}\n\n{text}{POISON}", below)
        url = f"https://{github.sandbox.host}/acme/kernels/pull/{number}"
        tree = person.head(f"{commit}^{{tree}}")
        ending = trailers.format(tree=tree, url=url, number=number, slot=slot)
        below, orig = head, made(commit, f"{title}\n\n{text}\n\n{ending}", orig)
        refs = {"base": base, "head": head, "orig": orig}
        person.git("push", "origin", *(f"+{oid}:refs/heads/{slot}/{k}" for k, oid in refs.items()))
        if not old_head:
            rows = [f"#{n} {each}" for n, (each, _) in enumerate(texts, 1)]
            rows[number - 1] = f"**{rows[number - 1]}**"
            header = "Stack from [ghstack](https://github.com/ezyang/ghstack):"
            body = "\n* ".join([header, *reversed(rows)]) + f"\n\n{text}\n"
            fields = {"head": f"{slot}/head", "base": f"{slot}/base", "title": title, "body": body}
            github.rest("POST", "pulls", "alice", **fields)
    person.git("reset", "--soft", orig)
    github.ref_moves.clear()


def old_stack(person, trailers):
    """Submitted, then amended at the bottom and submitted again."""
    person.stack("A", "B", "C")
    submit_as_in_2020(person, trailers)
    person.amend({"a.txt": "two\n"}, at="HEAD~2")
    submit_as_in_2020(person, trailers)


def test_an_old_stack_is_continued_in_place(alice, github, sandbox):
    alice.set_up(old_stack, RESOLVED)
    link, before = alice.message().splitlines()[-1], github.branches()
    shown = [sandbox.shown_files(number) for number in (1, 2, 3)]
    assert alice.run("status", "--json").column("local") == ["same"] * 3
    alice.submit()
    assert all(tip == before[name] for name, tip in github.branches().items() if "orig" not in name)

    alice.amend({"b.txt": "two\n"}, at="HEAD~", replace=("About B", "More on B"))
    alice.rebase_interactively("pick 1", "pick 2", "pick 0")
    alice.stack("D")
    result = alice.submit()

    assert result.column("pr") == [2, 3, 1, 4]
    assert result.column("head")[-1] == "gh/alice/3/head"
    assert link in alice.message("HEAD~2")
    assert "More on B" in github.body(2)
    assert [sandbox.shown_files(number) for number in (1, 2, 3)] == shown
    assert_nothing_is_stray(github, result.changes)
    assert_lists_are_complete(github, result.changes)


@pytest.mark.long
def test_an_old_stack_lands_as_it_is_from_another_clone(alice, bob, github):
    alice.set_up(old_stack, RESOLVED)
    for number in (1, 2, 3):
        github.review(number)
    bob.push_to_trunk("Newer")

    land(bob, "1")
    land(bob, "3")

    assert titles_on(github) == ["Newer", "A (#1)", "B (#2)", "C (#3)"]
    assert github.git("show", "main:a.txt") == "two"
    assert message_on(github).startswith("C (#3)\n\nAbout C.\n\nPull-Request: ")
    assert_finished(github, [1, 2, 3])


def test_a_link_from_before_source_ids_is_enough_to_land(alice, github):
    alice.stack("A")
    submit_as_in_2020(alice, METADATA)
    github.review(1)

    land(alice, "1")

    assert_finished(github, [1])


@pytest.mark.long
def test_an_old_stack_lands_through_githubs_merges(alice, bob, github):
    alice.set_up(old_stack, RESOLVED)
    github.review(1)
    github.review(2)
    bob.push_to_trunk("Policy", {".stacktool.toml": '[land]\nvia = "merge"\n'})

    land(alice)

    assert titles_on(github) == ["Policy", "A (#1)", "B (#2)"]
    assert_finished(github, [1, 2])
    assert github.files(3) == ["c.txt"]


@pytest.mark.long
def test_a_colleague_takes_over_an_old_stack_and_the_author_is_then_behind(alice, bob):
    alice.set_up(old_stack, RESOLVED)

    bob.run("checkout", "3")
    assert "v2" in bob.run("log", "1").out
    bob.amend({"c.txt": "by bob\n"})

    assert bob.submit().column("pr") == [1, 2, 3]
    assert "newer submit" in alice.refused("submit")
