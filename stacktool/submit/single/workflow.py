"""`submit --single`: push the branch as it is, and open or update its one pull request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from stacktool.changes import policy
from stacktool.changes.local_stack import Trunk, branch_name
from stacktool.changes.ordinary import own_pulls
from stacktool.changes.summary import Report, ReportRow, Summary
from stacktool.changes.trunk import remote_trunk
from stacktool.context import Context
from stacktool.errors import RefusedError, UnsettledError
from stacktool.git import diffs, hooks, objects
from stacktool.git.transport import RefUpdate
from stacktool.github import forks
from stacktool.github.branch_pulls import BranchPull
from stacktool.github.reads import PullKey
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.pull import NewPull, PullRequest
from stacktool.model.pulls.text_merge import WantedText
from stacktool.model.settings.config import Config
from stacktool.model.words import listed
from stacktool.plan import steps
from stacktool.plan.apply import Applier, Step
from stacktool.plan.retry import until_settled
from stacktool.state.lock import clone_lock
from stacktool.submit.options import SubmitOptions
from stacktool.submit.outcome import Submitted
from stacktool.submit.single import guards
from stacktool.submit.single.fork import Place, find_home, find_upstream
from stacktool.submit.single.pull_text import commits_of, intent_for, wording_of


@dataclass(frozen=True)
class _Scene:
    upstream: Place
    home: Place | None  # None for a fork that has yet to be made
    trunk: Trunk
    commits: Sequence[Commit]
    pull: PullRequest | None
    tip: str | None  # of the branch on GitHub


def submit_single(context: Context, options: SubmitOptions) -> Submitted:
    policy.check_local_config(context.clone)
    with clone_lock(context, "submit", options.dry_run):
        return until_settled(context, _Single(context, options).run)


class _Single:
    """What must be remembered from one round to the next."""

    def __init__(self, context: Context, options: SubmitOptions) -> None:
        self._context = context
        self._options = options
        self._head = context.clone.head()
        self._branch = guards.branch_of(self._head)
        self._hook_is_due = options.verify
        self._action: str | None = None
        self._notes: dict[str, None] = {}

    def run(self) -> Submitted:
        test_plan, options = self._look(), self._options
        if not test_plan.commits:
            return Submitted(Report(()), test_plan.trunk.name, (), (), Config())
        clone, head = self._context.clone, self._head
        wording = wording_of(
            clone, test_plan.trunk, test_plan.commits, overwrite=options.overwrite_text
        )
        if test_plan.home is None and not options.dry_run:
            test_plan = self._with_fork(test_plan)
        update = RefUpdate(self._branch, test_plan.tip, head.oid)
        pushing = [steps.Push(((update,),))] if test_plan.tip != head.oid else []
        before, after = self._plan_before(test_plan), self._plan_after(test_plan, wording)
        if before or pushing or after:
            self._action = self._action or ("updated" if test_plan.pull else "created")
        if options.dry_run:
            if test_plan.home is None:
                self._notes[f"{test_plan.upstream.repo.slug} would be forked first."] = None
            return self._result(test_plan, wording, [*before, *pushing, *after])

        assert test_plan.home
        if pushing:
            self._run_hook(test_plan.home, update)
        self._apply(test_plan.upstream, before)
        self._apply(test_plan.home, pushing)
        self._remember(test_plan.home, self._branch, head.oid)
        self._apply(test_plan.upstream, after)
        if test_plan.pull is None:
            test_plan = self._look()
            if test_plan.pull is None:
                raise UnsettledError(f"GitHub does not show the PR from {self._branch} yet.")
            self._apply(test_plan.upstream, self._plan_greeting(test_plan.upstream, test_plan.pull))
        self._remember(test_plan.upstream, test_plan.trunk.name, test_plan.trunk.tip)
        return self._result(test_plan, wording, ())

    def _look(self) -> _Scene:
        context, options, head = self._context, self._options, self._head
        context.progress.working("Reading the branch")
        here = Place(context, context.github.loader(context.remote.repo))
        named = branch_name(context, options.base)
        here.loader.ask(branches=[self._branch, *filter(None, [named])], heads=[self._branch])
        upstream = find_upstream(here)
        found = self._find_pull(upstream, named)
        last = self._read_pull(upstream, found)
        pull = (
            last if last and (last.is_open or (options.reopen and not last.merge_commit)) else None
        )

        repository = upstream.loader.repository
        if repository.is_archived:
            slug = repository.id.slug
            raise RefusedError(
                f"{slug} is archived, so it takes no pull requests.", "Unarchive it."
            )
        base = named or (pull.base if pull else repository.default_branch)
        trunk = remote_trunk(upstream.loader, base)
        self._fetch(upstream, trunk.tip, trunk.name)
        commits = commits_of(context.clone, head.oid, trunk)
        if not commits:
            return _Scene(upstream, None, trunk, commits, pull, None)
        guards.check_commits(upstream, trunk, commits)
        if not (pull or options.force):
            guards.check_none_is_stacked(upstream, commits)
            guards.check_has_no_pull_by_another_name(upstream, head, trunk, commits)
            if last:
                guards.check_is_not_over(last, commits)
        home = find_home(here, upstream, found if pull else None)
        test_plan = _Scene(upstream, None, trunk, commits, pull, None)
        return self._at_home(test_plan, home) if home else test_plan

    def _find_pull(self, upstream: Place, base: str | None) -> BranchPull | None:
        """A branch can have a PR for each of several bases."""
        loader = upstream.loader
        loader.ask(branches=[base] if base else [], heads=[self._branch])
        if not loader.from_branch[self._branch]:
            return None
        trunk = remote_trunk(loader, base or loader.repository.default_branch)
        self._fetch(upstream, trunk.tip, trunk.name)
        pulls = own_pulls(self._context, loader, self._head, trunk)
        return min(pulls, key=lambda p: (not p.is_open, p.base != trunk.name), default=None)

    def _read_pull(self, upstream: Place, found: BranchPull | None) -> PullRequest | None:
        if found is None:
            return None
        upstream.loader.ask([PullKey(found.number)])
        return upstream.loader.pulls[found.number]

    def _at_home(self, test_plan: _Scene, home: Place) -> _Scene:
        home.loader.ask(branches=[self._branch])
        tip = home.loader.tips[self._branch]
        if home is test_plan.upstream and (tip != self._head.oid or not test_plan.pull):
            guards.check_is_no_trunk(home, self._branch, test_plan.trunk)
        if tip and tip != self._head.oid and not self._options.force:
            self._fetch(home, tip, self._branch)
            guards.check_nothing_is_overwritten(home, self._head, tip, test_plan.trunk)
        return replace(test_plan, home=home, tip=tip)

    def _with_fork(self, test_plan: _Scene) -> _Scene:
        context, repo = self._context, test_plan.upstream.repo
        context.progress.working(f"Forking {repo.slug}")
        fork = forks.fork(context.github.rest, repo)
        return self._at_home(test_plan, Place.of(context, fork))

    def _fetch(self, place: Place, oid: str, branch: str) -> None:
        if objects.present(self._context.clone, [oid]):
            return
        if not self._options.fetch:
            raise RefusedError(
                f"This clone lacks the newest commits of {branch}, and --no-fetch was given.",
                "Run the command without --no-fetch.",
            )
        self._context.progress.working(f"Fetching {branch}")
        place.context.transport.fetch([oid])

    def _plan_before(self, test_plan: _Scene) -> list[Step]:
        """GitHub reopens no PR whose branch was forced, and the old base may hold the head."""
        pull, planned = test_plan.pull, list[Step]()
        if pull and not pull.is_open:
            planned.append(steps.ReopenPulls((pull,)))
        if pull and pull.base != test_plan.trunk.name:
            planned.append(steps.Retarget(pull, test_plan.trunk.name))
        return planned

    def _plan_after(self, test_plan: _Scene, wording: WantedText) -> list[Step]:
        clone, pull, options = self._context.clone, test_plan.pull, self._options
        if pull is None:
            viewer, home = test_plan.upstream.loader.repository.viewer, test_plan.home
            owner = "" if home is test_plan.upstream else f"{home.repo.owner if home else viewer}:"
            title, body = wording.text.title, wording.first_body(listed=False)
            new = NewPull(owner + self._branch, test_plan.trunk.name, title, body, options.draft)
            if owner:
                self._notes[f"The PR comes from a fork, as {new.head}."] = None
            return [steps.CreatePulls((new,))]
        planned = self._plan_greeting(test_plan.upstream, pull)
        if intent := intent_for(clone, test_plan.trunk, pull, wording):
            outcome = intent.resolve(pull, partial(diffs.merge_text, clone))
            planned += [steps.EditPulls({pull.number: intent})] if outcome.edit else []
            if outcome.conflicts:
                self._notes[
                    f"Conflict in the {listed(outcome.conflicts)} of #{pull.number}: it was edited "
                    "both in the commits and on GitHub, and the PR keeps its text. "
                    "Choose the commits' with `stacktool submit --single -u`."
                ] = None
        return [*planned, *([steps.MarkReady((pull,))] if options.ready and pull.is_draft else [])]

    def _plan_greeting(self, upstream: Place, pull: PullRequest) -> list[Step]:
        """Whatever the PR lacks. It counts as new while it is at the commit that worded it."""
        github, repo, options = self._context.github, upstream.repo, self._options
        planned, marker = list[Step](), pull.body.marker
        if marker and marker.source == pull.head_oid == self._context.clone.head().oid:
            options = options.for_new_pulls()
        if options.reviewers:
            asked = upstream.loader.reviewers(pull.number) | {(pull.author or "").lower()}
            names = tuple(name for name in options.reviewers if name.lower() not in asked)
            planned += [steps.RequestReviews(pull.number, names)] if names else []
        if options.labels:
            present = {label.lower() for label in github.labels(repo, pull.number)}
            labels = tuple(label for label in options.labels if label.lower() not in present)
            planned += [steps.AddLabels(pull.number, labels)] if labels else []
        return planned

    def _run_hook(self, home: Place, update: RefUpdate) -> None:
        if self._hook_is_due:
            context, self._hook_is_due = home.context, False
            hooks.run_pre_push(context.clone, context.remote, [update], context.progress.relay)

    def _apply(self, place: Place, planned: Sequence[Step]) -> None:
        applier = Applier(place.context, "submit")
        applier.apply(place.loader.repository, planned)
        self._notes |= dict.fromkeys(applier.declined)

    def _remember(self, place: Place, branch: str, oid: str) -> None:
        if place.context.remote_name in self._context.clone.remotes():
            self._context.clone.remember_refs({place.context.tracking_ref(branch): oid})

    def _result(self, test_plan: _Scene, wording: WantedText, planned: Sequence[Step]) -> Submitted:
        pull, trunk = test_plan.pull, test_plan.trunk
        follows = pull is None or pull.body.marker is not None or wording.overwrite
        summary = Summary(
            commit=self._head.oid,
            title=pull.title if pull and not follows else wording.text.title,
            pr=pull.number if pull else None,
            url=pull.url if pull else None,
            head=self._branch,
            base=trunk.name,
            revision=wording.revision.id if wording.revision else None,
        )
        report = Report((ReportRow(summary, self._action or "unchanged"),), tuple(self._notes))
        # Lanes start only from the repository itself, and for those who may push there.
        is_insider = (
            test_plan.home is test_plan.upstream and test_plan.upstream.context is self._context
        )
        config = (
            policy.usable_trunk_config(self._context.clone, trunk)[0] if is_insider else Config()
        )
        return Submitted(report, trunk.name, (), tuple(planned), config)
