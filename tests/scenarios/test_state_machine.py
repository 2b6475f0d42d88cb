"""Random lives of a stack, with the promises checked after each step."""

from dataclasses import dataclass, field
from itertools import count

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.direct import assert_comments_list_the_stack, submit_direct
from tests.support.promises import assert_branches_only_moved_forward, assert_lists_are_complete

PLACE = st.integers(0, 11)


@dataclass
class Intended:
    """A commit as its author thinks of it."""

    title: str
    files: set[str]
    pr: int | None = None
    # Commits that hold copies of one link share a family. Exactly one of them keeps the PR.
    family: set[int] = field(default_factory=set)


class StackLife(RuleBasedStateMachine):
    def __init__(self, clone_as, github):
        super().__init__()
        github.sandbox.reset()
        github.sandbox.on_ref_update = lambda *move: github.ref_moves.append(move)
        self.github = github
        self.alice, self.bob = clone_as("alice"), clone_as("bob")
        self.alice.git("switch", "--create", "topic")
        self.alice.write({"scratch": "uncommitted"})
        self.serial = count()
        self.stack = []
        self.opened = 0
        self.landed = set()
        self.web_notes = {}

    def fresh(self, stem):
        return f"{stem}{next(self.serial)}"

    def revision(self, place):
        return f"HEAD~{len(self.stack) - 1 - place}"

    def rearrange(self, places, squashed=None):
        verbs = (f"{'squash' if place == squashed else 'pick'} {place}" for place in places)
        self.alice.rebase_interactively(*verbs)

    @initialize()
    def start(self):
        for _ in range(3):
            self.add()
        self.submit_all()

    @precondition(lambda self: len(self.stack) < 5)
    @rule()
    def add(self):
        change = Intended(self.fresh("Change"), {self.fresh("file"), self.fresh("file")})
        self.alice.commit(f"{change.title}\n\nWhy.\n", {name: name for name in change.files})
        self.stack.append(change)

    @rule(place=PLACE)
    def edit(self, place):
        place %= len(self.stack)
        self.alice.amend({min(self.stack[place].files): self.fresh("v")}, at=self.revision(place))

    @rule(place=PLACE)
    def reword(self, place):
        change = self.stack[place % len(self.stack)]
        old, change.title = change.title, self.fresh("Title")
        at = self.revision(place % len(self.stack))
        self.alice.amend(at=at, replace=(f"{old}\n", f"{change.title}\n"))

    @precondition(lambda self: len(self.stack) > 1)
    @rule(source=PLACE, distance=PLACE)
    def reorder(self, source, distance):
        places = list(range(len(self.stack)))
        source %= len(places)
        places.insert((source + 1 + distance % (len(places) - 1)) % len(places), places.pop(source))
        self.rearrange(places)
        self.stack = [self.stack[place] for place in places]

    @precondition(lambda self: len(self.stack) > 1)
    @rule(place=PLACE)
    def squash(self, place):
        place = 1 + place % (len(self.stack) - 1)
        self.rearrange(range(len(self.stack)), squashed=place)
        upper, lower = self.stack.pop(place), self.stack[place - 1]
        lower.files |= upper.files
        lower.family = lower.family | upper.family
        lower.pr = lower.pr or upper.pr

    @precondition(lambda self: len(self.stack) > 1)
    @rule(place=PLACE)
    def drop(self, place):
        place %= len(self.stack)
        self.rearrange(other for other in range(len(self.stack)) if other != place)
        del self.stack[place]

    @precondition(lambda self: any(len(change.files) > 1 for change in self.stack))
    @rule(place=PLACE)
    def split(self, place):
        splittable = [index for index, change in enumerate(self.stack) if len(change.files) > 1]
        place = splittable[place % len(splittable)]
        lower, alice = self.stack[place], self.alice
        whole = alice.head(self.revision(place))
        upper = Intended(lower.title, {max(lower.files)}, lower.pr, lower.family)
        lower.files = lower.files - upper.files
        alice.git("switch", "--detach", whole)
        alice.git("reset", "HEAD~")
        for half in (lower, upper):
            alice.git("add", *half.files)
            alice.git("commit", "--reuse-message", whole)
        alice.git("rebase", "--onto", alice.head(), whole, "topic")
        self.stack.insert(place + 1, upper)

    @rule()
    def rebase(self):
        self.bob.push_to_trunk(self.fresh("Trunk"))
        self.alice.rebase_on_trunk()

    @rule(place=PLACE)
    def edit_on_the_web(self, place):
        number = 1 + place % self.opened
        self.web_notes[number] = self.fresh("Note")
        self.github.edit(number, body=f"{self.github.body(number)}\n{self.web_notes[number]}\n")

    @rule(place=PLACE, flag=st.sampled_from(["--stack", "--no-stack", "--only-changed"]))
    def submit_part(self, place, flag):
        self.submit(flag, self.revision(place % len(self.stack)))

    @rule(place=PLACE, resubmits=st.booleans())
    def colleague_steps_in(self, place, resubmits):
        """bob's work stops the next submit, until the author overrules it."""
        self.submit()
        change, bob = self.stack[place % len(self.stack)], self.bob
        head = self.github.pull(change.pr)["head"]["ref"]
        if resubmits:
            bob.check_out(head.replace("/head", "/orig"))
            bob.amend({min(change.files): self.fresh("bob")})
            bob.run("submit", "--no-stack")
        else:
            bob.push_to_trunk("Typo", {min(change.files): self.fresh("bob")}, branch=head)
        assert bob.head()[:10] in self.alice.refused("submit")
        self.submit("--force")

    @rule()
    def sync(self):
        titles = self.alice.run("sync", "--json").column("title")
        assert titles == [change.title for change in self.stack]
        assert "updated" not in self.alice.run("sync", "--json").column("action")

    @rule()
    def submit_all(self):
        result = self.submit()
        assert "skipped" not in result.column("action")
        self.check_lists(result.changes)
        head = self.alice.head()
        assert self.github.writes_by(lambda: self.alice.run("submit")) == []
        assert self.alice.head() == head

    def check_lists(self, changes):
        assert_lists_are_complete(self.github, changes)

    def checked_submit(self, *words):
        return self.alice.submit(*words)

    def branches_in_use(self, pulls):
        return 3 * len(pulls)

    def submit(self, *words):
        authorship = ("log", "--format=%T %an %ae %ad %s", "origin/main..")
        before = self.alice.git(*authorship)
        result = self.checked_submit(*words)
        assert self.alice.git(*authorship) == before
        kept = set(result.column("pr"))
        for change, reported in zip(self.stack, result.changes, strict=True):
            if reported["action"] == "skipped":
                continue
            if reported["action"] == "created":
                assert change.pr is None or change.pr in kept, "a PR was needlessly replaced"
                self.opened += 1
            else:
                assert reported["pr"] in change.family
            change.pr, change.family = reported["pr"], {reported["pr"]}
            assert set(self.github.files(change.pr)) == change.files
            assert self.github.pull(change.pr)["title"] == change.title
        return result

    @invariant()
    def nothing_is_merged_duplicated_stray_or_lost(self):
        pulls = self.github.pulls()
        still_open = [pull for pull in pulls if pull["state"] == "open"]
        assert len(pulls) == self.opened
        assert {pull["number"] for pull in pulls if pull not in still_open} == self.landed
        assert len(self.github.branches()) == self.branches_in_use(still_open)
        assert all(note in pulls[number - 1]["body"] for number, note in self.web_notes.items())
        assert (self.alice.path / "scratch").read_text() == "uncommitted"
        assert_branches_only_moved_forward(self.github)

    def teardown(self):
        for number in range(1, self.opened + 1):
            for shown in self.github.sandbox.shown_files(number):
                assert not any(name.startswith("trunk") for name in shown)


class DirectStackLife(StackLife):
    """Here a reorder can put a head into its own base, and a landing removes a base."""

    def checked_submit(self, *words):
        return submit_direct(self.alice, *words, *["--direct"] * (self.opened == 0))

    def check_lists(self, changes):
        assert_comments_list_the_stack(self.alice, changes)

    def branches_in_use(self, pulls):
        parked = [pull for pull in pulls if pull["base"]["ref"].endswith("/base")]
        return 3 * len(pulls) + len(parked)

    @rule(place=PLACE, flag=st.sampled_from(["--stack", "--no-stack", "--only-changed"]))
    def submit_part(self, place, flag):
        words = flag, self.revision(place % len(self.stack))
        rehearsal = self.alice.run("submit", "--dry-run", *words, expect=None)
        if rehearsal.code == 0:
            self.submit(*words)
        else:
            assert flag == "--no-stack"
            assert "targets the PR below it" in self.alice.refused("submit", *words)

    @precondition(lambda self: len(self.stack) > 1)
    @rule()
    def land_the_bottom(self):
        self.submit()
        change = self.stack.pop(0)
        self.github.review(change.pr, login="carol")  # bob may have changed it.
        self.bob.run("land", change.pr)
        self.landed.add(change.pr)
        assert (
            set(self.github.git("show", "--name-only", "--format=", "main").split()) == change.files
        )
        self.alice.rebase_on_trunk()


@pytest.mark.long
def test_the_promises_hold_through_any_life_of_a_stack(clone_as, github, request):
    examples = 40 if request.config.getoption("--every-fault") else 4
    effort = settings(max_examples=examples, stateful_step_count=14, phases=[Phase.generate])

    run_state_machine_as_test(seed(1)(lambda: StackLife(clone_as, github)), settings=effort)


@pytest.mark.long
def test_one_life_takes_every_kind_of_step(clone_as, github):
    """Which steps a short random run takes depends on the version of hypothesis."""
    life = StackLife(clone_as, github)
    for step, *arguments in [
        (life.start,),
        (life.edit, 0),
        (life.reorder, 0, 1),
        (life.split, 1),
        (life.submit_part, 1, "--no-stack"),
        (life.squash, 2),
        (life.rebase,),
        (life.edit_on_the_web, 1),
        (life.reword, 0),
        (life.sync,),
        (life.colleague_steps_in, 1, True),
        (life.drop, 0),
        (life.submit_all,),
    ]:
        step(*arguments)
        life.nothing_is_merged_duplicated_stray_or_lost()
    life.teardown()
