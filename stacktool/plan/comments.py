"""Comments that a PR gets exactly once, however many processes try."""

from collections.abc import Sequence

from stacktool.changes.comments import MarkedComment, marked_comments
from stacktool.context import Context
from stacktool.model.pulls.pull import Repository
from stacktool.model.text import normalize


def post_once(context: Context, repository: Repository, remarks: Sequence[MarkedComment]) -> None:
    """GitHub has no conditional comment, so doubles are taken back afterwards."""
    github = context.github
    due = [r for r in remarks if not marked_comments(context, repository, r.pull, r.topic)]
    github.add_comments([(remark.pull, remark.body) for remark in due])
    numbers = list(dict.fromkeys(remark.pull.number for remark in remarks))
    now = {pull.number: pull for pull in github.pulls(repository.id, numbers)}
    for remark in remarks:
        for double in marked_comments(context, repository, now[remark.pull.number], remark.topic)[
            1:
        ]:
            github.delete_comment(remark.pull, double)


def keep_current(
    context: Context, repository: Repository, remarks: Sequence[MarkedComment]
) -> None:
    """Leaves each PR with one comment on the topic, edited in place to say this."""
    edits, unsaid = [], []
    for remark in remarks:
        found = marked_comments(context, repository, remark.pull, remark.topic)
        kept = found[: bool(remark.text)]
        for surplus in found[len(kept) :]:
            context.github.delete_comment(remark.pull, surplus)
        if kept and normalize(kept[0].body) != normalize(remark.body):
            edits.append((remark.pull, kept[0], remark.body))
        elif remark.text and not kept:
            unsaid.append(remark)
    context.github.edit_comments(edits)
    if unsaid:
        post_once(context, repository, unsaid)
