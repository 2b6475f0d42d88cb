"""Adding a revision to a PR's body or removing it, with no other change."""

from typing import NamedTuple

from stacktool.model.pulls.body import Body
from stacktool.model.pulls.pull import PullEdit, PullRequest
from stacktool.model.revisions.field import RevisionField, without_revision


class RevisionBodyEdit(NamedTuple):
    """An edit that adds a revision to a PR's body, or removes it."""

    field: RevisionField
    remove: bool

    def edit(self, pull: PullRequest) -> PullEdit | None:
        old = pull.body
        body = (
            Body(without_revision(old.text, self.field.id, has_title=False), pull.number)
            if self.remove
            else old.with_revision(self.field)
        )
        return None if body == old else PullEdit(pull, None, body.text)
