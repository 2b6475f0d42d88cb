"""What a branch wants its pull request to say."""

from collections.abc import Sequence
from dataclasses import replace

from stacktool.changes import policy
from stacktool.changes.local_stack import Trunk
from stacktool.git import history, objects
from stacktool.git.clone import Clone
from stacktool.model import limits
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.pulls.text_merge import Baseline, PullText, TextIntent, WantedText
from stacktool.model.text import digest
from stacktool.submit.refusals import check_has_title


def commits_of(clone: Clone, tip: str, trunk: Trunk) -> list[Commit]:
    """Bottom first, and at most one more than the limit."""
    oids = history.walk(clone, [tip], [trunk.tip], limits.STACK_COMMITS + 1).parents
    return list(objects.read_commits(clone, reversed(list(oids))).values())


def _text_of(commits: Sequence[Commit]) -> PullText:
    """The first commit gives the title and opening text, and each later one gets a section."""
    own = [commit for commit in commits if len(commit.parents) < 2] or commits
    first, *later = (PullText.of_message(c.message.without(c.message.tracking_groups)) for c in own)
    sections = [f"## {text.title}\n\n{text.description}".rstrip() for text in later]
    description = "\n\n".join(filter(None, [first.description, *sections]))
    return PullText(first.title, description).cut_to_fit()


def wanted_text(
    clone: Clone, trunk: Trunk, commits: Sequence[Commit], *, overwrite: bool
) -> WantedText:
    text = _text_of(commits)
    check_has_title(commits[0], text.title)
    revision = next((field for commit in commits for field in commit.message.revisions), None)
    template = "" if text.description else policy.pull_template(clone, trunk)
    return WantedText(text, revision, commits[-1].oid, template, overwrite, None)


def intent_for(
    clone: Clone, trunk: Trunk, pull: PullRequest, wanted: WantedText
) -> TextIntent | None:
    """None for a PR that was written by hand, whose text never came from the commits."""
    marker = pull.body.marker
    if marker is None and not wanted.overwrite:
        return None
    texts = [PullText.of_pull(pull), wanted.text]
    is_lost = marker and all(digest(text.description) != marker.description for text in texts)
    if marker and marker.source and is_lost and objects.present(clone, [marker.source]):
        earlier = commits_of(clone, marker.source, trunk)
        texts += [_text_of(earlier)] if earlier else []
    descriptions = {digest(text.description): text.description for text in texts}
    if marker and marker.description == digest("") and not wanted.overwrite:
        wanted = replace(wanted, template="")
    return TextIntent(Baseline(texts[0].marker(None), descriptions), wanted)
