"""Closing the PRs whose content has reached the trunk by another road, such as Phabricator."""

from collections.abc import Iterator, Sequence
from itertools import islice

from stacktool.changes.comments import MarkedComment, marked_comments
from stacktool.changes.landed import Arrivals, LandState, is_same_change
from stacktool.changes.load import intended_trunk, load_remote_changes
from stacktool.changes.local_stack import Trunk
from stacktool.changes.remote_change import RemoteChange
from stacktool.changes.revisions import revisions_of
from stacktool.changes.trunk import find_trunk
from stacktool.context import Context
from stacktool.git import diffs, history, objects
from stacktool.git.merging import Merger
from stacktool.github.reads import PullKey, PullLoader
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.identifiers import RepoNames, read_identifiers
from stacktool.model.commits.landing_note import LandingNote
from stacktool.model.markdown import code_span
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.reverts.relation import bare_title
from stacktool.plan.comments import post_once
from stacktool.plan.retry import until_settled

_COMMITS_READ = 200
_PULLS_COMPARED = 120  # the most recently updated, for commits that name no PR


def close_arrived(context: Context, branch: str | None, old_tip: str | None) -> list[str]:
    """Looks at what is new since `old_tip`, or else at the latest commits."""
    closed: list[str] = []

    def look_and_close() -> None:
        loader = context.github.loader(context.remote.repo)
        trunk = find_trunk(context, branch, loader)
        commits = _new_commits(context, trunk, old_tip)
        numbers = [
            pull.number
            for pull in _candidates(context, loader, commits)
            if intended_trunk(context, loader, pull, None) == trunk.name
        ]
        for remote_change, commit in _arrived(context, loader, trunk, numbers, commits):
            if _close(context, loader, trunk, remote_change.pull, commit):
                closed.append(f"closed #{remote_change.number}, merged in {commit.short}")

    until_settled(context, look_and_close)
    return closed


def _new_commits(context: Context, trunk: Trunk, old_tip: str | None) -> list[Commit]:
    """`land` tidies up after its own."""
    stop = objects.present(context.clone, [old_tip] if old_tip else [])
    oids = history.walk(context.clone, [trunk.tip], stop, _COMMITS_READ).parents
    commits = objects.read_commits(context.clone, oids).values()
    return [commit for commit in commits if commit.parents and not LandingNote.of(commit.message)]


def _candidates(
    context: Context, loader: PullLoader, commits: Sequence[Commit]
) -> list[PullRequest]:
    repo, numbers, titles, revisions = loader.repository.id, set[int](), set(), set[str]()
    home = RepoNames(frozenset([repo.slug.lower()]), "")
    for text in (commit.message.text for commit in commits):
        title, ids, number, _ = read_identifiers(text, text.lower(), home)
        if number:
            numbers.add(number)
        else:
            titles.add(bare_title(title))
            revisions |= {f"D{each}" for each in ids}
    loader.ask([PullKey(number) for number in sorted(numbers)])
    named = [pull for number in numbers if (pull := loader.pulls[number]) and pull.is_open]
    recent = islice(context.github.list_pulls(repo, open_ones=True), _PULLS_COMPARED * bool(titles))
    return named + [
        pull
        for pull in recent
        if bare_title(pull.title) in titles or revisions.intersection(revisions_of(context, pull))
    ]


def _arrived(
    context: Context,
    loader: PullLoader,
    trunk: Trunk,
    numbers: Sequence[int],
    commits: Sequence[Commit],
) -> Iterator[tuple[RemoteChange, Commit]]:
    if not numbers:
        return
    remote_changes = load_remote_changes(context, loader, trunk, numbers)
    with Merger(context.clone, trunk.tip) as merger:
        finder = Arrivals(context, loader.repository, trunk, merger)
        land_states = finder.of(remote_changes)
        for remote_change in (remote_changes[number] for number in sorted(set(numbers))):
            land_state = land_states.get(remote_change.number) or _copy(
                context, merger, trunk, remote_change, commits
            )
            if (
                land_state
                and land_state.commit
                and land_state.is_current
                and not land_state.reverts
            ):
                yield from [] if land_state.note else [(remote_change, land_state.commit)]


def _copy(
    context: Context,
    merger: Merger,
    trunk: Trunk,
    remote_change: RemoteChange,
    commits: Sequence[Commit],
) -> LandState | None:
    """A commit that names nothing, but has the PR's title and diff, and still stands."""
    title, own = bare_title(remote_change.pull.title), remote_change.trees
    for commit in commits:
        if own and own[0] != own[1] and bare_title(commit.message.title) == title:
            parent = objects.read_commit(context.clone, commit.parents[0])
            made = parent.tree, commit.tree
            if is_same_change(context, merger, own, made) and diffs.contained_in(
                context.clone, trunk.tip, {made}
            ):
                return LandState(commit)
    return None


def _close(
    context: Context, loader: PullLoader, trunk: Trunk, pull: PullRequest, commit: Commit
) -> bool:
    """The comment goes first: nothing would lead a rerun to a PR that is closed."""
    repository, topic = loader.repository, LandState(commit).topic
    if said := marked_comments(context, repository, pull, topic):
        reopened = context.github.conversations.last_reopened(repository.id, pull.number)
        if reopened and reopened >= said[0].created:
            return False
    text = f"This was merged in {commit.oid} on {code_span(trunk.name)}."
    post_once(context, repository, [MarkedComment(pull, topic, text)])
    context.github.close_pulls([pull])
    return True
