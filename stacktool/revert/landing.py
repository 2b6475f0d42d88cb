"""`revert --land`: the revert on the trunk, by the route that any other change would take."""

from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from stacktool.changes import policy
from stacktool.changes.local_stack import Trunk
from stacktool.context import Context
from stacktool.errors import PushRuleError
from stacktool.gate.verdict import StackVerdict
from stacktool.git import history, objects
from stacktool.git.transport import RefUpdate
from stacktool.git.writer import CommitWriter
from stacktool.github.reads import PullKey
from stacktool.land import outcome as landing_outcome
from stacktool.land.message import UNREVIEWED
from stacktool.land.options import LandOptions
from stacktool.land.routes.choose import EXTERNAL, PUSH, choose_route
from stacktool.land.workflow import land
from stacktool.model import limits
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.identifiers import number_in_title
from stacktool.model.commits.landing_note import WAIVED, LandingNote, waivers
from stacktool.model.reverts.notice import landed_notices
from stacktool.model.words import listed
from stacktool.plan.notify import tell_original
from stacktool.plan.retry import racing_pauses, until_settled
from stacktool.revert.building import Reverts, build_reverts
from stacktool.revert.landed_change import LandedChange
from stacktool.revert.listing import Chooser, asking_once
from stacktool.revert.outcome import RevertOutcome, RevertRow, on_head, outcome_of
from stacktool.revert.proposing import open_pull, writable_trunk
from stacktool.revert.request import RevertRequest
from stacktool.revert.submitting import branch_stem, carried_by, proposal_of
from stacktool.state.journal import Journal
from stacktool.state.lock import clone_lock

_WHOLE = "a whole revert needs none"


class RevertStoppedError(landing_outcome.StoppedError):
    """The revert has a PR, whose landing stopped."""

    def __init__(
        self, stopped: landing_outcome.StoppedError, pull: int, needs: list[str], needs_review: bool
    ) -> None:
        super().__init__(stopped.error, stopped.outcome)
        self.pull = pull
        self.needs = needs
        self.needs_review = needs_review


def revert_on_trunk(
    context: Context,
    request: RevertRequest,
    options: LandOptions,
    *,
    verify: bool,
    choose: Chooser | None = None,
    may_bypass: bool = True,
) -> RevertOutcome:
    """Without `may_bypass`, GitHub's own rules are met even where the token could skip them."""
    choose = choose and asking_once(choose)
    landing = _RevertLanding(context, request, options, verify, choose, may_bypass)
    return until_settled(context, landing.run, racing_pauses())


class _RevertLanding:
    def __init__(
        self,
        context: Context,
        request: RevertRequest,
        options: LandOptions,
        verify: bool,
        choose: Chooser | None,
        may_bypass: bool,
    ) -> None:
        self._may_bypass = may_bypass
        self._context = context
        self._request = request
        self._options = options
        self._verify = verify
        self._choose = choose
        self._pushed: tuple[Reverts, list[Commit]] | None = None

    def run(self) -> RevertOutcome:
        context, dry_run = self._context, self._request.dry_run
        trunk = writable_trunk(context, self._options.base, dry_run=dry_run)
        # The push may have gone through, though its answer was lost.
        if self._pushed and history.is_ancestor(context.clone, self._pushed[1][-1].oid, trunk.tip):
            return self._report_push(*self._pushed)
        reverts = build_reverts(context, trunk, trunk.tip, self._request, self._choose)
        if not reverts.commits:
            return RevertOutcome(notes=(*reverts.notes, *self._tidy_up(reverts.subject)))
        reason = self._options.force_reason or (_WHOLE if reverts.is_clean_whole else None)
        if not self._may_bypass:
            wants_review, wants_checks = self._demands_of(trunk)
            if wants_review:
                doubts = (*reverts.needs_review, f"the rules of {trunk.name} ask for it")
                reverts = replace(reverts, needs_review=doubts)
            reason = None if wants_checks else reason
        if reason and reverts.is_mechanical and self._takes_a_push(reverts, trunk):
            with suppress(PushRuleError):  # `land` explains a rule, or finds the route for it.
                return self._push(reverts, trunk, reason)
        return self._by_pull(reverts, trunk, reason)

    def _demands_of(self, trunk: Trunk) -> tuple[bool, bool]:
        """Whether GitHub would hold a writer to review, and to checks."""
        github, repo = self._context.github, self._context.remote.repo
        rules = github.trunk_rules(repo, trunk.name)
        is_restricted = any(r["type"] == "update" for r in github.ruleset_rules(repo, trunk.name))
        return bool(rules.approvals or rules.code_owners or is_restricted), bool(rules.checks)

    def _takes_a_push(self, reverts: Reverts, trunk: Trunk) -> bool:
        """With neither review nor checks to wait for, a PR would add nothing but delay."""
        context, github = self._context, self._context.github
        repository = github.loader(context.remote.repo).repository
        config, rules = (
            policy.trunk_config(context.clone, trunk),
            github.trunk_rules(repository.id, trunk.name),
        )
        stack_verdict = StackVerdict(repository, trunk, config, rules, {})
        if choose_route(context, stack_verdict, False, self._options.is_asked_by) != PUSH:
            return False
        earlier = github.pulls_from(repository.id, proposal_of(reverts, trunk).branch)
        return not earlier

    def _push(self, reverts: Reverts, trunk: Trunk, reason: str) -> RevertOutcome:
        context, dry_run = self._context, self._request.dry_run
        waived = [f"{WAIVED}: {UNREVIEWED}", f"{WAIVED}: checks were skipped: {reason}"]
        writer, commits = CommitWriter(context.clone, rehearsal=dry_run), list[Commit]()
        for commit in reverts.commits:
            draft = commit.with_message(commit.message.with_trailers(waived))
            commits.append(
                writer.write(replace(draft, parents=(commits[-1].oid if commits else trunk.tip,)))
            )
        writer.flush()
        if not dry_run:
            self._pushed = reverts, commits
            with clone_lock(context, "revert", dry_run):
                context.progress.working("Pushing")
                context.transport.push([[RefUpdate(trunk.name, trunk.tip, commits[-1].oid)]])
            context.clone.remember_refs({context.tracking_ref(trunk.name): commits[-1].oid})
        return self._report_push(reverts, commits)

    def _report_push(self, reverts: Reverts, commits: list[Commit]) -> RevertOutcome:
        context, dry_run = self._context, self._request.dry_run
        notes = [] if dry_run else self._tell(commits)
        if not dry_run:
            name = reverts.subject.name
            way_back = f"Bring it back with `stacktool reland {reverts.subject.argument}`."
            with clone_lock(context, "revert", dry_run):
                Journal(context).record_deed("revert", f"landed a revert of {name}", way_back)
        changes = [
            RevertRow(on_head(commit, exists=not dry_run), "landed", None) for commit in commits
        ]
        return outcome_of(
            context.clone, replace(reverts, commits=tuple(commits)), changes, dry_run, notes
        )

    def _tell(self, commits: list[Commit], pull: int | None = None) -> list[str]:
        """The target's PR comes last, as its revert does."""
        notes = []
        with clone_lock(self._context, "revert", dry_run=False):
            for commit in commits:
                for number, notice in landed_notices(commit.message, commit.oid, pull).items():
                    notes += tell_original(self._context, number, notice)
        return notes

    def _by_pull(self, reverts: Reverts, trunk: Trunk, reason: str | None) -> RevertOutcome:
        context, options, dry_run = self._context, self._options, self._request.dry_run
        with clone_lock(context, "revert", dry_run):
            proposal = proposal_of(reverts, trunk)
            opened = open_pull(context, trunk, proposal, verify=self._verify, dry_run=dry_run)
        summary, doubts = opened.summary(dry_run=dry_run), list(reverts.needs_review)
        doubts += [] if opened.is_as_built else ["its branch has been pushed to"]
        if not doubts:
            heads = frozenset([opened.commit.oid])
            options = replace(options, force_reason=reason, unreviewed_heads=heads)
        needs = [f"It needs review, since {listed(doubts)}."] if doubts else []
        if reverts.left_standing and not options.force_reason:
            names = listed(later.subject.name for later in reverts.left_standing)
            needs.append(f"It needs its checks, since it leaves {names} without what it stood on.")
        if dry_run or opened.pull is None:
            needs += [] if options.force_reason else ["It lands once its PR's checks have passed."]
            return outcome_of(
                context.clone, reverts, carried_by(summary, reverts, "landed"), dry_run, needs
            )
        try:
            commit, notes = self._land(opened.pull.number, options)
        except landing_outcome.StoppedError as stopped:
            lead = " ".join([f"The revert is {opened.pull.url}.", *needs])
            stopped.error.message = f"{lead}\n{stopped.error.message}"
            raise RevertStoppedError(stopped, opened.pull.number, needs, bool(doubts)) from stopped
        summary = replace(summary, commit=commit)
        changes = carried_by(summary, reverts, "landed")
        return outcome_of(context.clone, reverts, changes, dry_run, notes)

    def _land(self, pull: int, options: LandOptions) -> tuple[str | None, list[str]]:
        """Its commit on the trunk, and notes. `land` tells nobody of what others have landed."""
        landed = land(self._context, f"#{pull}", options)
        oid, notes = landed.entries[-1].change.commit, list(landed.notes)
        if oid and landed.route == EXTERNAL:
            notes += self._tell([objects.read_commit(self._context.clone, oid)], pull)
        return oid, notes

    def _tidy_up(self, subject: LandedChange) -> list[str]:
        """An earlier run may have been cut short once the trunk had moved."""
        context = self._context
        if self._request.dry_run or not subject.reverts:
            return []
        oid = subject.reverts[-1].commit
        oids = history.first_parents(context.clone, oid, limits.STACK_COMMITS)
        line = list(objects.read_commits(context.clone, oids).values())
        if pushed := list(takewhile(_was_pushed_without_pull, line)):
            return self._tell(pushed[::-1])
        # The number that a title ends in may be any PR's, and only our own is ours to land.
        if (number := number_in_title(line[0].message.title)) is None:
            return []
        loader = context.github.loader(context.remote.repo)
        loader.ask([PullKey(number)])
        pull = loader.pulls[number]
        if pull is None or not pull.head.startswith(branch_stem(subject)):
            return []
        return self._land(number, replace(self._options, wait=False, force_reason=None))[1]


def _was_pushed_without_pull(commit: Commit) -> bool:
    return UNREVIEWED in waivers(commit.message) and not LandingNote.of(commit.message)
