"""Closing the PRs whose content has reached the trunk by another road, such as Phabricator."""

from collections.abc import Iterator, Sequence
from itertools import islice

from stacktool.git import diffs, history, objects
from stacktool.git.merging import Merger
from stacktool.github.reads import Lookup, Survey
from stacktool.model.commit import Commit
from stacktool.model.identifiers import Home, read_identifiers
from stacktool.model.landing_note import LandingNote
from stacktool.model.markdown import code_span
from stacktool.model.pull import PullRequest
from stacktool.model.relation import bare_title
from stacktool.repo.announcements import revisions_of
from stacktool.repo.apply import until_settled
from stacktool.repo.arrivals import Arrival, Arrivals, is_same_change
from stacktool.repo.context import Context
from stacktool.repo.local_stack import Trunk
from stacktool.repo.proposal import Proposal
from stacktool.repo.proposals import intended_trunk, read_proposals
from stacktool.repo.remarks import Remark, post_once, remarks_on
from stacktool.repo.trunks import find_trunk

_COMMITS_READ = 200
_PULLS_COMPARED = 120  # the most recently updated, for commits that name no PR


def close_arrived(context: Context, branch: str | None, old_tip: str | None) -> list[str]:
    """Looks at what is new since `old_tip`, or else at the latest commits."""
    closed: list[str] = []

    def look_and_close() -> None:
        survey = context.github.survey(context.remote.repo)
        trunk = find_trunk(context, branch, survey)
        commits = _new_commits(context, trunk, old_tip)
        numbers = [
            pull.number
            for pull in _candidates(context, survey, commits)
            if intended_trunk(context, survey, pull, None) == trunk.name
        ]
        for proposal, commit in _arrived(context, survey, trunk, numbers, commits):
            if _close(context, survey, trunk, proposal.pull, commit):
                closed.append(f"closed #{proposal.number}, merged in {commit.short}")

    until_settled(context, look_and_close)
    return closed


def _new_commits(context: Context, trunk: Trunk, old_tip: str | None) -> list[Commit]:
    """`land` tidies up after its own."""
    stop = objects.present(context.clone, [old_tip] if old_tip else [])
    oids = history.walk(context.clone, [trunk.tip], stop, _COMMITS_READ).parents
    commits = objects.read_commits(context.clone, oids).values()
    return [commit for commit in commits if commit.parents and not LandingNote.of(commit.message)]


def _candidates(context: Context, survey: Survey, commits: Sequence[Commit]) -> list[PullRequest]:
    repo, numbers, titles, revisions = survey.repository.id, set[int](), set(), set[str]()
    home = Home(frozenset([repo.slug.lower()]), "")
    for text in (commit.message.text for commit in commits):
        title, ids, number, _ = read_identifiers(text, text.lower(), home)
        if number:
            numbers.add(number)
        else:
            titles.add(bare_title(title))
            revisions |= {f"D{each}" for each in ids}
    survey.ask([Lookup(number) for number in sorted(numbers)])
    named = [pull for number in numbers if (pull := survey.pulls[number]) and pull.is_open]
    recent = islice(context.github.list_pulls(repo, open_ones=True), _PULLS_COMPARED * bool(titles))
    return named + [
        pull
        for pull in recent
        if bare_title(pull.title) in titles or revisions.intersection(revisions_of(context, pull))
    ]


def _arrived(
    context: Context,
    survey: Survey,
    trunk: Trunk,
    numbers: Sequence[int],
    commits: Sequence[Commit],
) -> Iterator[tuple[Proposal, Commit]]:
    if not numbers:
        return
    proposals = read_proposals(context, survey, trunk, numbers)
    with Merger(context.clone, trunk.tip) as merger:
        finder = Arrivals(context, survey.repository, trunk, merger)
        arrivals = finder.of(proposals)
        for proposal in (proposals[number] for number in sorted(set(numbers))):
            arrival = arrivals.get(proposal.number) or _copy(
                context, merger, trunk, proposal, commits
            )
            if arrival and arrival.commit and arrival.is_current and not arrival.reverts:
                yield from [] if arrival.note else [(proposal, arrival.commit)]


def _copy(
    context: Context, merger: Merger, trunk: Trunk, proposal: Proposal, commits: Sequence[Commit]
) -> Arrival | None:
    """A commit that names nothing, but has the PR's title and diff, and still stands."""
    title, own = bare_title(proposal.pull.title), proposal.trees
    for commit in commits:
        if own and own[0] != own[1] and bare_title(commit.message.title) == title:
            parent = objects.read_commit(context.clone, commit.parents[0])
            made = parent.tree, commit.tree
            if is_same_change(context, merger, own, made) and diffs.contained_in(
                context.clone, trunk.tip, {made}
            ):
                return Arrival(commit)
    return None


def _close(
    context: Context, survey: Survey, trunk: Trunk, pull: PullRequest, commit: Commit
) -> bool:
    """The comment goes first: nothing would lead a rerun to a PR that is closed."""
    repository, topic = survey.repository, Arrival(commit).topic
    if said := remarks_on(context, repository, pull, topic):
        reopened = context.github.conversations.last_reopened(repository.id, pull.number)
        if reopened and reopened >= said[0].created:
            return False
    text = f"This was merged in {commit.oid} on {code_span(trunk.name)}."
    post_once(context, repository, [Remark(pull, topic, text)])
    context.github.close_pulls([pull])
    return True
