"""Look: from a TARGET to the changes that it means, under the lanes of their trunk."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from stacktool.ci.subjects import Subject, of_commit, of_head, of_proposal
from stacktool.errors import ConfigError, RefusedError, RemoteError, UsageError
from stacktool.git import history, objects
from stacktool.github.reads import Lookup, Survey
from stacktool.github.statuses import Standing
from stacktool.model.config import CONFIG_FILE, Config, parse_config
from stacktool.model.lanes import STATUS_PREFIX, CiPolicy
from stacktool.model.pull import Feedback, PullRequest, Repository
from stacktool.model.words import listed
from stacktool.repo import policy as policies
from stacktool.repo.change import Change, Landing
from stacktool.repo.context import Context
from stacktool.repo.journal import Journal
from stacktool.repo.local_stack import Trunk
from stacktool.repo.proposal import Proposal
from stacktool.repo.proposals import intended_trunk, read_proposals
from stacktool.repo.pull_targets import find_pull
from stacktool.repo.snapshot import Scope, look
from stacktool.repo.targets import parse_target
from stacktool.repo.trunks import find_trunk

# Opens the status of a lane that runs only because it was named.
ASKED_FOR = "asked for: "


@dataclass(frozen=True)
class Choice:
    """What to look at. It stays the same while heads move, so it can be read again and again."""

    trunk: str | None  # None for the default branch
    numbers: tuple[int, ...] = ()  # these PRs, with the open ones beneath them
    commits: tuple[Subject, ...] = ()  # if any, these are tested instead of the PRs' heads
    lanes: tuple[str, ...] = ()  # if any, only these, whether their rules select them or not
    config_from_pr: bool = False
    is_for_landing: bool = False
    is_whole_stack: bool = False  # whatever PRs are listed above
    is_routine: bool = False  # a look at every PR, which nobody asked for by name
    notes: tuple[str, ...] = ()
    # Lanes, in lower case, whose status on a trunk's commit stands even if the result expires.
    concluded: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Scene:
    choice: Choice
    repository: Repository
    trunk: Trunk
    config: Config  # the trunk's
    policy: CiPolicy
    subjects: tuple[Subject, ...]  # bottom first
    feedback: Mapping[int, Feedback] = field(default_factory=dict)
    standings: Mapping[int, Standing] = field(default_factory=dict)
    closed: frozenset[int] = frozenset()

    def labels(self, subject: Subject) -> frozenset[str]:
        standing = self.standings.get(subject.number or 0)
        return standing.labels if standing else frozenset()

    def asked_for(self, subject: Subject) -> list[str]:
        """The lanes that someone has named for this head. They stay selected, as if labelled."""
        standing = self.standings.get(subject.number or 0) if subject.head else None
        statuses = (posted.status for posted in standing.statuses.values()) if standing else ()
        asked = (status for status in statuses if status.description.startswith(ASKED_FOR))
        return [status.context.removeprefix(STATUS_PREFIX) for status in asked]


def find_scene(
    context: Context,
    target: str | None = None,
    base: str | None = None,
    lanes: Sequence[str] = (),
    *,
    config_from_pr: bool = False,
    as_local: bool = False,
) -> Scene:
    """`as_local` takes the current stack as it is here, submitted or not."""
    survey = context.github.survey(context.remote.repo)
    choice = _choose(context, survey, target, base, as_local=as_local)
    choice = replace(choice, lanes=tuple(lanes), config_from_pr=config_from_pr)
    return read_scene(context, choice, survey)


def why_offline(context: Context) -> str | None:
    try:
        context.github.viewer()
    except (UsageError, RemoteError) as error:
        return error.message
    return None


def _choose(
    context: Context, survey: Survey, words: str | None, base: str | None, *, as_local: bool
) -> Choice:
    target = None if words is None else parse_target(context, words)
    if target and not target.commit:
        pull = find_pull(context, target, survey)[1]
        return Choice(intended_trunk(context, survey, pull, base), (pull.number,))
    if target and target.commit and (on_trunk := _on_trunk(context, survey, target.commit, base)):
        return on_trunk
    snapshot = look(context, Journal(context), Scope(base), survey)
    stack, changes = snapshot.stack, snapshot.changes
    if target:
        changes = changes[: changes.index(target.find_in(changes)) + 1]
    changes = tuple(c for c in changes if c.landing is not Landing.LANDED and not c.is_empty)
    numbers = tuple(change.pull.number for change in changes if change.pull)
    if not as_local:
        return Choice(stack.trunk.name, numbers, notes=_about_unsubmitted(changes))
    commits = [
        replace(of_commit(c.commit, c.parent_tree, stack.fork_point), pull=c.pull, is_top=False)
        for c in changes
    ]
    top = commits.pop() if commits else of_head(context.clone)
    return Choice(stack.trunk.name, numbers, (*commits, replace(top, is_top=True)))


def choose_all(context: Context, survey: Survey, also: Collection[int]) -> list[Choice]:
    """Every open PR and those in `also`, by trunk."""
    pulls = list(context.github.list_pulls(survey.repository.id, open_ones=True))
    survey.ask([Lookup(number) for number in also])
    return choose_pulls(context, survey, [*pulls, *filter(None, map(survey.pulls.get, also))])


def choose_pulls(context: Context, survey: Survey, pulls: Sequence[PullRequest]) -> list[Choice]:
    """By trunk, for a look that nobody asked for by name."""
    by_trunk: dict[str | None, set[int]] = {}
    for pull in pulls:
        by_trunk.setdefault(intended_trunk(context, survey, pull, None), set()).add(pull.number)
    survey.ask(branches=list(filter(None, by_trunk)))
    return [
        Choice(trunk, tuple(sorted(numbers)), is_routine=True)
        for trunk, numbers in by_trunk.items()
        if survey.tips.get(trunk or "")
    ]


def read_scene(context: Context, choice: Choice, survey: Survey | None = None) -> Scene:
    survey = survey or context.github.survey(context.remote.repo)
    survey.ask(
        [Lookup(number) for number in choice.numbers], [choice.trunk] if choice.trunk else []
    )
    trunk, repository = find_trunk(context, choice.trunk, survey), survey.repository
    config = policies.trunk_config(context.clone, trunk)
    if not (config.has_lanes or choice.config_from_pr):
        config.ci.check_names(choice.lanes, f"{CONFIG_FILE} on {trunk.name}")
        return Scene(choice, repository, trunk, config, config.ci, ())
    proposals = read_proposals(context, survey, trunk, choice.numbers)
    subjects = _subjects(survey, choice, proposals)
    policy = _tried_policy(context, repository, config, subjects) if choice.config_from_pr else None
    (policy or config.ci).check_names(choice.lanes, "The PR" if policy else config.origin)
    heads = {s.pull.number: proposals[s.pull.number].head.oid for s in subjects if s.pull}
    return Scene(
        choice,
        repository,
        trunk,
        config,
        _within_default_reporters(context, survey, trunk, policy or config.ci),
        subjects,
        context.github.feedback(repository.id, heads),
        context.github.standings(repository.id, heads),
        frozenset(number for number, proposal in proposals.items() if not proposal.pull.is_open),
    )


def _within_default_reporters(
    context: Context, survey: Survey, trunk: Trunk, policy: CiPolicy
) -> CiPolicy:
    """All trunks share the records, and any writer can push a branch that names more reporters.

    Working there, a reporter would take that writer's word and vouch for it on the default branch.
    """
    viewer = survey.repository.viewer
    if trunk.name == survey.repository.default_branch or not policy.trusts(viewer):
        return policy
    default = policies.trunk_config(context.clone, find_trunk(context, None, survey)).ci
    if not (default.reporters and default.trusts(viewer)):
        return policy
    return replace(policy, reporters=tuple(filter(policy.trusts, default.reporters)))


def _subjects(
    survey: Survey, choice: Choice, proposals: Mapping[int, Proposal]
) -> tuple[Subject, ...]:
    live = sorted(
        (proposal for proposal in proposals.values() if proposal.pull.is_open),
        key=lambda proposal: (len(proposal.layers), proposal.number),
    )
    covered = {number for proposal in live for number in proposal.lower_numbers}
    above = {p.number: _listed_above(p) for p in live if p.number not in covered}
    survey.ask([Lookup(number) for numbers in above.values() for number in numbers])

    def is_top(number: int) -> bool:
        uppers = map(survey.pulls.get, above.get(number, ()))
        is_covered = not choice.is_whole_stack and any(pull and pull.is_open for pull in uppers)
        return number in above and not is_covered

    submitted = {p.number: of_proposal(p, is_top=is_top(p.number)) for p in live}
    if not choice.commits:
        return tuple(submitted.values())

    def as_submitted(local: Subject) -> Subject:
        remote = submitted.get(local.number or 0)
        if remote and remote.trees == local.trees and not choice.is_for_landing:
            return replace(remote, commit=local.commit)
        return replace(local, pull=remote.pull if remote else None)

    return tuple(map(as_submitted, choice.commits))


def _listed_above(proposal: Proposal) -> Sequence[int]:
    stack = list(proposal.pull.stack) if proposal.pull.slot else []
    return stack[stack.index(proposal.number) + 1 :] if proposal.number in stack else []


def _tried_policy(
    context: Context, repository: Repository, config: Config, subjects: Sequence[Subject]
) -> CiPolicy | None:
    if not repository.viewer_can_push:
        raise RefusedError(
            f"--config-from-pr is for maintainers, and {repository.viewer} has no write access.",
            "Test your checkout with its own configuration: `stacktool ci run --local`.",
        )
    if not subjects:
        return None
    top = subjects[-1]
    if (raw := objects.read_file(context.clone, top.tree, CONFIG_FILE)) is None:
        raise ConfigError(f"{top.name} has no {CONFIG_FILE}.", "Leave out --config-from-pr.")
    own = parse_config(raw, f"{CONFIG_FILE} in {top.name}").ci
    return replace(config.ci, lanes=own.lanes)


def _on_trunk(context: Context, survey: Survey, oid: str, base: str | None) -> Choice | None:
    trunk = find_trunk(context, base, survey)
    if history.merge_base(context.clone, trunk.tip, oid) != oid:
        return None
    commit = objects.read_commit(context.clone, oid)
    parent = next(iter(objects.read_commits(context.clone, commit.parents[:1]).values()), None)
    subject = of_commit(commit, parent.tree if parent else None)
    return Choice(trunk.name, commits=(replace(subject, head=oid),))


def _about_unsubmitted(changes: Sequence[Change]) -> tuple[str, ...]:
    names = [
        change.name
        for change in changes
        if not (change.pull and change.branches and change.branches.shown == change.trees)
    ]
    advice = "This is about what GitHub has; `stacktool submit --ci` brings it up to date."
    return (f"Not submitted as it is here: {listed(names)}. {advice}",) if names else ()
