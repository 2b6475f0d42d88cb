"""`show`: what happened to one change."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from stacktool.errors import StacktoolError, UsageError
from stacktool.model.relation import bare_title
from stacktool.model.story import Backport, State, Story
from stacktool.model.words import counted, listed
from stacktool.repo.context import Context
from stacktool.repo.ledger.backports import BRANCH_PREFIX
from stacktool.repo.ledger.ledger import Ledger, consult
from stacktool.repo.targets import Target, is_known_name, parse_target
from stacktool.repo.trunks import find_trunk
from stacktool.stack.revisions.review_states import states_or_note
from stacktool.stack.revisions.sources import Sources

if TYPE_CHECKING:
    from stacktool.model.pull import PullRequest


class Shown(NamedTuple):
    story: Story
    trunk: str
    url: str | None
    revision_state: str | None  # in Phabricator
    notes: tuple[str, ...]


def show(context: Context, words: str, base: str | None, *, local: bool) -> Shown:
    target = parse_target(context, words)
    sources = Sources(context, base, local=local)
    if target.repo:
        repository = sources.repository
        target.check_repository(
            context,
            lambda repo: (
                is_known_name(context, repo) or bool(repository and repository.id.key == repo.key)
            ),
        )
    story, meant_for = consult(
        context, sources.trunk, lambda ledger: _find(sources, ledger, target)
    )
    if base is None and story.commit is None and meant_for not in (None, sources.trunk.name):
        return show(context, words, meant_for, local=local)
    if len(story.revisions) > 1:
        both = f"one change has more than one revision: {listed(story.revisions)}."
        if target.revision is None:
            raise UsageError(
                f"{words} is ambiguous: {both}", f"Ask for one: `stacktool show {story.revision}`"
            )
        sources.notes.append(f"This is a mistake in the message, since {both}")
        story = replace(story, revisions=(target.revision,))
    if sources.config.numbers_revisions and story.pr and not story.revisions:
        story = replace(story, revisions=(f"D{story.pr}",))
    url = sources.repository.id.pull_url(story.pr) if sources.repository and story.pr else None
    states, notes = (
        ({}, ())
        if local
        else states_or_note(context, sources.trunk, sources.config, story.revisions)
    )
    return Shown(
        story, sources.trunk.name, url, states.get(story.revision or ""), (*sources.notes, *notes)
    )


def _find(sources: Sources, ledger: Ledger, target: Target) -> tuple[Story, str | None]:
    """The story, and the branch that its PR is meant for."""
    known = ledger.of_target(target, sources.config)
    if known is None:
        from stacktool.stack.revisions.unlanded import find_unlanded

        if known := find_unlanded(sources, ledger, target):
            # It may be a local copy of a change that has landed since.
            landed = ledger.of_target(
                Target("", number=known.pr, revision=known.revision), sources.config
            )
            if landed and (
                landed.pr == known.pr or bare_title(landed.title) == bare_title(known.title)
            ):
                known = landed
    found = sources.from_github(lambda: _with_pull(sources, ledger, target, known))
    story, meant_for = found or (known, None)
    if story:
        linked = (*ledger.linked_pulls(story), *story.linked_pulls)
        backports = story.backports or (ledger.backports(story) if story.commit else ())
        return replace(story, linked_pulls=linked, backports=tuple(backports)), meant_for
    places = [
        f"the {counted(ledger.size(), 'commit')} of {sources.trunk.name}",
        "the current stack",
    ]
    if target.revision and sources.config.uses_phabricator and not sources.is_local:
        if story := _only_in_phabricator(sources, target.revision):
            return story, None
        places.append("Phabricator")
    if sources.is_online:
        places.append(f"the pull requests of {sources.context.remote.repo.slug}")
    raise UsageError(
        " ".join([f"{target.words} is unknown. Looked in {listed(places)}.", *sources.notes]),
        "If it is newer, run `git fetch`. If it is for another branch, add --base BRANCH.",
    )


def _only_in_phabricator(sources: Sources, revision: str) -> Story | None:
    from stacktool.repo.phabricator_server import find_phabricator

    try:
        found = find_phabricator(sources.context, sources.trunk, sources.config).revisions(
            [revision]
        )
    except StacktoolError as error:
        sources.notes.append(error.message)
        return None
    for each in found.values():
        # One that was closed as landed is on some other branch, so its state here is unknown.
        closed = State.ABANDONED if each.status == "abandoned" else None
        state = closed if each.is_closed else State.IN_REVIEW
        return Story((revision,), None, each.texts["title"], None, state, None, 0)
    return None


def _with_pull(
    sources: Sources, ledger: Ledger, target: Target, known: Story | None
) -> tuple[Story, str | None] | None:
    from stacktool.repo.revision_pulls import pulls_of
    from stacktool.stack.revisions import joining

    assert sources.repository is not None
    context, repo = sources.context, sources.repository.id
    number = known.pr if known else target.number
    revision = target.revision or (known.revision if known else None)
    pulls = context.github.pulls(repo, [number]) if number else []
    pulls += pulls_of(context, repo, revision, sources.config) if revision else []
    landed = known if known and known.commit else None
    if landed and number is None:
        stories = ((pull, joining.landing_of(sources, ledger, pull)) for pull in pulls)
        own = [pull for pull, story in stories if story and story.commit == landed.commit]
        if not own:
            return replace(
                landed, linked_pulls=(*landed.linked_pulls, *(p.url for p in pulls))
            ), None
        pulls = own + pulls
    if not pulls:
        return None
    pull = pulls[0]
    landed = landed or joining.landing_of(sources, ledger, pull)
    story = joining.joined(sources, landed, pull, context.github.past_reviews(repo, pull.number))
    others = dict.fromkeys(other.url for other in pulls if other.number != pull.number)
    story = replace(
        story,
        revisions=story.revisions or (known.revisions if known else ()),
        linked_pulls=(*story.linked_pulls, *others),
        backports=_backports(sources, ledger, story, pull) if story.commit else (),
    )
    return story, joining.trunk_of(sources, pull)


def _backports(
    sources: Sources, ledger: Ledger, story: Story, original: "PullRequest"
) -> tuple[Backport, ...]:
    """Those announced on its PR, over those that the clone's branches show."""
    from stacktool.model.revert_notice import backport_announced_in

    assert sources.repository is not None
    context = sources.context
    numbers = sorted({n for c in original.comments if (n := backport_announced_in(c.body))})
    pulls = context.github.pulls(sources.repository.id, numbers) if numbers else []
    # Anyone can write such a comment, but only a writer can make such a branch.
    own = f"{BRANCH_PREFIX}{original.number}-"
    pulls = [pull for pull in pulls if pull.head.startswith(own) and not pull.from_fork]
    for base in {pull.base for pull in pulls if not pull.is_open}:
        with suppress(UsageError):  # The release branch is gone.
            context.clone.remember_refs({context.tracking_ref(base): find_trunk(context, base).tip})
    found = {backport.branch: backport for backport in ledger.backports(story)}
    landed = {branch for branch, backport in found.items() if backport.state is State.LANDED}
    for pull in pulls:
        if pull.base in landed:
            found[pull.base] = found[pull.base]._replace(pr=found[pull.base].pr or pull.number)
        elif pull.is_open:
            found[pull.base] = Backport(pull.base, State.IN_REVIEW, pull.head_oid, pull.number)
        else:
            state = (
                State.LANDED if pull.merge_commit and pull.state == "merged" else State.ABANDONED
            )
            found[pull.base] = Backport(
                pull.base, state, pull.merge_commit if state is State.LANDED else None, pull.number
            )
    return tuple(found[branch] for branch in sorted(found))
