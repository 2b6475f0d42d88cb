"""Look: from a TARGET to the changes that it means, under the lanes of their trunk."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from stacktool.changes import policy as policies
from stacktool.changes.change import Change, Landing
from stacktool.changes.find_pull import find_pull
from stacktool.changes.load import intended_trunk, load_remote_changes
from stacktool.changes.local_stack import Trunk
from stacktool.changes.remote_change import RemoteChange
from stacktool.changes.stack import LoadOptions, look
from stacktool.changes.targets import parse_target
from stacktool.changes.trunk import find_trunk
from stacktool.ci.changes import TestedTree, of_commit, of_head, of_remote_change
from stacktool.context import Context
from stacktool.errors import ConfigError, RefusedError, RemoteError, UsageError
from stacktool.git import history, objects
from stacktool.github.reads import PullKey, PullLoader
from stacktool.github.statuses import LabelsAndStatuses
from stacktool.model.pulls.pull import Feedback, PullRequest, Repository
from stacktool.model.settings.config import CONFIG_FILE, Config, parse_config
from stacktool.model.settings.lanes import STATUS_PREFIX, CiPolicy
from stacktool.model.words import listed
from stacktool.state.journal import Journal

# Opens the status of a lane that runs only because it was named.
ASKED_FOR = "asked for: "


@dataclass(frozen=True)
class TestTarget:
    """What to look at. It stays the same while heads move, so it can be read again and again."""

    trunk: str | None  # None for the default branch
    numbers: tuple[int, ...] = ()  # these PRs, with the open ones beneath them
    commits: tuple[TestedTree, ...] = ()  # if any, these are tested instead of the PRs' heads
    lanes: tuple[str, ...] = ()  # if any, only these, whether their rules select them or not
    config_from_pr: bool = False
    is_for_landing: bool = False
    is_whole_stack: bool = False  # whatever PRs are listed above
    is_routine: bool = False  # a look at every PR, which nobody asked for by name
    notes: tuple[str, ...] = ()
    # Lanes, in lower case, whose status on a trunk's commit stands even if the result expires.
    concluded: frozenset[str] = frozenset()


@dataclass(frozen=True)
class TestPlan:
    choice: TestTarget
    repository: Repository
    trunk: Trunk
    config: Config  # the trunk's
    policy: CiPolicy
    subjects: tuple[TestedTree, ...]  # bottom first
    feedback: Mapping[int, Feedback] = field(default_factory=dict)
    standings: Mapping[int, LabelsAndStatuses] = field(default_factory=dict)
    closed: frozenset[int] = frozenset()

    def labels(self, subject: TestedTree) -> frozenset[str]:
        standing = self.standings.get(subject.number or 0)
        return standing.labels if standing else frozenset()

    def asked_for(self, subject: TestedTree) -> list[str]:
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
) -> TestPlan:
    """`as_local` takes the current stack as it is here, submitted or not."""
    loader = context.github.loader(context.remote.repo)
    choice = _choose(context, loader, target, base, as_local=as_local)
    choice = replace(choice, lanes=tuple(lanes), config_from_pr=config_from_pr)
    return read_test_plan(context, choice, loader)


def why_offline(context: Context) -> str | None:
    try:
        context.github.viewer()
    except (UsageError, RemoteError) as error:
        return error.message
    return None


def _choose(
    context: Context, loader: PullLoader, words: str | None, base: str | None, *, as_local: bool
) -> TestTarget:
    target = None if words is None else parse_target(context, words)
    if target and not target.commit:
        pull = find_pull(context, target, loader)[1]
        return TestTarget(intended_trunk(context, loader, pull, base), (pull.number,))
    if target and target.commit and (on_trunk := _on_trunk(context, loader, target.commit, base)):
        return on_trunk
    snapshot = look(context, Journal(context), LoadOptions(base), loader)
    stack, changes = snapshot.stack, snapshot.changes
    if target:
        changes = changes[: changes.index(target.find_in(changes)) + 1]
    changes = tuple(c for c in changes if c.landing is not Landing.LANDED and not c.is_empty)
    numbers = tuple(change.pull.number for change in changes if change.pull)
    if not as_local:
        return TestTarget(stack.trunk.name, numbers, notes=_about_unsubmitted(changes))
    commits = [
        replace(of_commit(c.commit, c.parent_tree, stack.fork_point), pull=c.pull, is_top=False)
        for c in changes
    ]
    top = commits.pop() if commits else of_head(context.clone)
    return TestTarget(stack.trunk.name, numbers, (*commits, replace(top, is_top=True)))


def choose_all(context: Context, loader: PullLoader, also: Collection[int]) -> list[TestTarget]:
    """Every open PR and those in `also`, by trunk."""
    pulls = list(context.github.list_pulls(loader.repository.id, open_ones=True))
    loader.ask([PullKey(number) for number in also])
    return choose_pulls(context, loader, [*pulls, *filter(None, map(loader.pulls.get, also))])


def choose_pulls(
    context: Context, loader: PullLoader, pulls: Sequence[PullRequest]
) -> list[TestTarget]:
    """By trunk, for a look that nobody asked for by name."""
    by_trunk: dict[str | None, set[int]] = {}
    for pull in pulls:
        by_trunk.setdefault(intended_trunk(context, loader, pull, None), set()).add(pull.number)
    loader.ask(branches=list(filter(None, by_trunk)))
    return [
        TestTarget(trunk, tuple(sorted(numbers)), is_routine=True)
        for trunk, numbers in by_trunk.items()
        if loader.tips.get(trunk or "")
    ]


def read_test_plan(
    context: Context, choice: TestTarget, loader: PullLoader | None = None
) -> TestPlan:
    loader = loader or context.github.loader(context.remote.repo)
    loader.ask(
        [PullKey(number) for number in choice.numbers], [choice.trunk] if choice.trunk else []
    )
    trunk, repository = find_trunk(context, choice.trunk, loader), loader.repository
    config = policies.trunk_config(context.clone, trunk)
    if not (config.has_lanes or choice.config_from_pr):
        config.ci.check_names(choice.lanes, f"{CONFIG_FILE} on {trunk.name}")
        return TestPlan(choice, repository, trunk, config, config.ci, ())
    remote_changes = load_remote_changes(context, loader, trunk, choice.numbers)
    subjects = _subjects(loader, choice, remote_changes)
    policy = _tried_policy(context, repository, config, subjects) if choice.config_from_pr else None
    (policy or config.ci).check_names(choice.lanes, "The PR" if policy else config.origin)
    heads = {s.pull.number: remote_changes[s.pull.number].head.oid for s in subjects if s.pull}
    return TestPlan(
        choice,
        repository,
        trunk,
        config,
        _within_default_reporters(context, loader, trunk, policy or config.ci),
        subjects,
        context.github.feedback(repository.id, heads),
        context.github.standings(repository.id, heads),
        frozenset(
            number
            for number, remote_change in remote_changes.items()
            if not remote_change.pull.is_open
        ),
    )


def _within_default_reporters(
    context: Context, loader: PullLoader, trunk: Trunk, policy: CiPolicy
) -> CiPolicy:
    """All trunks share the records, and any writer can push a branch that names more reporters.

    Working there, a reporter would take that writer's word and vouch for it on the default branch.
    """
    viewer = loader.repository.viewer
    if trunk.name == loader.repository.default_branch or not policy.trusts(viewer):
        return policy
    default = policies.trunk_config(context.clone, find_trunk(context, None, loader)).ci
    if not (default.reporters and default.trusts(viewer)):
        return policy
    return replace(policy, reporters=tuple(filter(policy.trusts, default.reporters)))


def _subjects(
    loader: PullLoader, choice: TestTarget, remote_changes: Mapping[int, RemoteChange]
) -> tuple[TestedTree, ...]:
    live = sorted(
        (remote_change for remote_change in remote_changes.values() if remote_change.pull.is_open),
        key=lambda remote_change: (len(remote_change.layers), remote_change.number),
    )
    covered = {number for remote_change in live for number in remote_change.lower_numbers}
    above = {p.number: _listed_above(p) for p in live if p.number not in covered}
    loader.ask([PullKey(number) for numbers in above.values() for number in numbers])

    def is_top(number: int) -> bool:
        uppers = map(loader.pulls.get, above.get(number, ()))
        is_covered = not choice.is_whole_stack and any(pull and pull.is_open for pull in uppers)
        return number in above and not is_covered

    submitted = {p.number: of_remote_change(p, is_top=is_top(p.number)) for p in live}
    if not choice.commits:
        return tuple(submitted.values())

    def as_submitted(local: TestedTree) -> TestedTree:
        remote = submitted.get(local.number or 0)
        if remote and remote.trees == local.trees and not choice.is_for_landing:
            return replace(remote, commit=local.commit)
        return replace(local, pull=remote.pull if remote else None)

    return tuple(map(as_submitted, choice.commits))


def _listed_above(remote_change: RemoteChange) -> Sequence[int]:
    stack = list(remote_change.pull.stack) if remote_change.pull.slot else []
    return stack[stack.index(remote_change.number) + 1 :] if remote_change.number in stack else []


def _tried_policy(
    context: Context, repository: Repository, config: Config, subjects: Sequence[TestedTree]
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


def _on_trunk(
    context: Context, loader: PullLoader, oid: str, base: str | None
) -> TestTarget | None:
    trunk = find_trunk(context, base, loader)
    if history.merge_base(context.clone, trunk.tip, oid) != oid:
        return None
    commit = objects.read_commit(context.clone, oid)
    parent = next(iter(objects.read_commits(context.clone, commit.parents[:1]).values()), None)
    subject = of_commit(commit, parent.tree if parent else None)
    return TestTarget(trunk.name, commits=(replace(subject, head=oid),))


def _about_unsubmitted(changes: Sequence[Change]) -> tuple[str, ...]:
    names = [
        change.name
        for change in changes
        if not (change.pull and change.branches and change.branches.shown == change.trees)
    ]
    advice = "This is about what GitHub has; `stacktool submit --ci` brings it up to date."
    return (f"Not submitted as it is here: {listed(names)}. {advice}",) if names else ()
