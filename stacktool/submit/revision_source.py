"""What the trunk's `revisions.source` adds to a submit: checks on new ids, and Phabricator."""

from stacktool.context import Context
from stacktool.model.settings.config import Config
from stacktool.submit.triage import Triage


class RevisionSource:
    """Its imports wait until they are needed, which for most repositories is never."""

    def __init__(self, context: Context, config: Config) -> None:
        self._context = context
        self._config = config
        self.links: dict[int, str] = {}  # the URL of each published revision, by PR
        self.updated: set[int] = set()
        self.notes: list[str] = []

    def check(self, plan: Triage, *, has_opened: bool) -> None:
        """Refuse before the first write what would otherwise fail after it."""
        writes_first = not has_opened and not all(c.pull and c.pull.is_open for c in plan.submitted)
        if self._config.numbers_revisions:
            from stacktool.submit.numbering import check_numbers_are_free

            check_numbers_are_free(self._context, plan)
        elif self._config.uses_phabricator and writes_first:
            from stacktool.submit.phab.publish import check_access

            check_access(self._context, plan.snapshot.stack.trunk, self._config)

    def publishes(self, plan: Triage) -> bool:
        return self._config.uses_phabricator and bool(plan.submitted)

    def publish(self, plan: Triage) -> list[str]:
        """Bring Phabricator's revisions into line. Returns what that takes, in words."""
        if not self.publishes(plan):
            return []
        from stacktool.submit.phab.publish import publish

        options, snapshot = plan.options, plan.snapshot
        published = publish(
            self._context,
            snapshot.stack.trunk,
            self._config,
            snapshot.changes,
            {change.commit.oid for change in plan.submitted},
            reviewers=options.reviewers,
            note=options.note,
            dry_run=options.dry_run,
        )
        self.links |= published.links
        self.updated |= published.updated
        self.notes += published.notes
        return published.plan
