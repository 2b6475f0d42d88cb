"""`phab export`: make a pull request of a revision, or bring it up to date."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from stacktool.changes import policy
from stacktool.changes.access import check_can_push
from stacktool.changes.local_stack import Trunk, branch_name
from stacktool.changes.phabricator_server import find_phabricator
from stacktool.changes.summary import Report, ReportRow, Summary
from stacktool.changes.trunk import find_trunk
from stacktool.context import Context
from stacktool.errors import RefusedError, UsageError
from stacktool.git import hooks, objects
from stacktool.git.transport import RefUpdate
from stacktool.git.writer import CommitWriter
from stacktool.github.pull_loader import PullLoader
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.pull import NewPull, PullRequest, Repository
from stacktool.model.revisions.ids import parse_revision
from stacktool.plan import steps
from stacktool.plan.apply import Applier, Step
from stacktool.plan.retry import until_settled
from stacktool.state.lock import clone_lock
from stacktool.submit.phab.export_commit import ExportCommit, WantedExport
from stacktool.submit.phab.export_text import ExportText
from stacktool.submit.phab.lookup import FoundRevision, is_announced, read_revisions

if TYPE_CHECKING:
    from stacktool.phabricator.client import Phabricator

_NOT_IN_AN_IDENT = re.compile(r"[<>\x00-\x1f]")


@dataclass(frozen=True)
class ExportOptions:
    """The flags of `phab export`."""

    base: str | None
    force: bool
    verify: bool


@dataclass(frozen=True)
class _EditPullText(Step):
    number: int
    text: ExportText

    def describe(self) -> Iterator[str]:
        yield f"edit the text of #{self.number}"

    def apply(self, applier: Applier, repository: Repository) -> None:
        github = applier.context.github
        github.edit_pulls(repository.id, [self.number], lambda now: self.text.edit(now)[0])


def export_revision(context: Context, words: str, options: ExportOptions) -> Report:
    if (revision := parse_revision(words)) is None:
        raise UsageError(f"{words!r} is not a revision.", "Name one like D123, or by its URL.")
    with clone_lock(context, "phab export", while_paused=True):
        return until_settled(context, _Exporter(context, revision, options).run)


class _Exporter:
    """One export, which runs again after a lost answer."""

    def __init__(self, context: Context, revision: str, options: ExportOptions) -> None:
        self._context = context
        self._revision = revision
        self._branch = f"export-{revision}"
        self._options = options
        self._action: str | None = None
        self._notes: dict[str, None] = {}

    def run(self) -> Report:
        context, branch = self._context, self._branch
        loader = context.github.loader(context.remote.repo)
        loader.ask(branches=[branch])
        hint = f"Ask someone with write access to export {self._revision}."
        check_can_push(loader.repository, hint)
        default = find_trunk(context, None, loader)
        phabricator = find_phabricator(
            context, default, policy.trunk_config(context.clone, default)
        )
        found = self._find_revision(phabricator)
        pull = self._find_pull(loader.repository)
        trunk = self._find_base(loader, pull)
        tip = loader.tips[branch]
        text = ExportText.of(found.revision, phabricator.url_of(self._revision))
        export = self._describe(phabricator, found, text)
        draft = export.draft(context.clone, trunk, self._read_tip(tip))

        edit, holds_back = text.edit(pull) if pull else (None, False)
        if pull and holds_back:
            self._note(f"#{pull.number} was edited on GitHub, so it lacks the revision's new text.")
        viewer = loader.repository.viewer
        needs_comment = not (pull and is_announced(context, pull, self._revision, viewer))
        if draft or edit or needs_comment:
            self._action = self._action or ("updated" if pull else "created")

        applier, repository = Applier(context, "phab export"), loader.repository
        if draft:
            update = self._commit(draft, tip)
            applier.apply(repository, [steps.Push(((update,),))])
            tip = None if context.dry_run else update.new
        if pull is None:
            new = NewPull(branch, trunk.name, text.title, text.body, draft=False)
            applier.apply(repository, [steps.CreatePulls((new,))])
            pull = next(iter(applier.created), None)
        if pull and edit:
            applier.apply(repository, [_EditPullText(pull.number, text)])
        if pull and needs_comment:
            link = f"[{self._revision}]({text.url})"
            comment = f"This pull request was exported from Phabricator, where it is {link}."
            applier.apply(repository, [steps.AddComment(pull, comment)])
        return self._report(tip, text, pull, trunk)

    def _find_revision(self, phabricator: "Phabricator") -> FoundRevision:
        found = read_revisions(phabricator, [self._revision]).get(self._revision)
        if found is None or not found.diffs:
            raise UsageError(
                f"{phabricator.url} has no revision {self._revision} that you can see.",
                "Check the number, and that the token is yours.",
            )
        if found.revision.is_closed:
            raise RefusedError(
                f"{self._revision} is {found.revision.ending}.",
                "Only an open revision can be exported.",
            )
        if found.record:
            self._note(f"{self._revision} also follows {found.record.pull_url}.")
        return found

    def _find_pull(self, repository: Repository) -> PullRequest | None:
        pulls = self._context.github.pulls_from(repository.id, self._branch)
        pull = next((pull for pull in pulls if pull.is_open), None)
        if pulls and pull is None and not self._options.force:
            raise RefusedError(
                f"{self._revision} was exported as #{pulls[0].number}, which is {pulls[0].state}.",
                f"Reopen it, or open another: `stacktool phab export {self._revision} --force`",
            )
        return pull

    def _find_base(self, loader: PullLoader, pull: PullRequest | None) -> Trunk:
        named = branch_name(self._context, self._options.base)
        if named == self._branch:
            raise UsageError(f"{named} cannot be its own base.", "Name the branch to merge into.")
        if pull and named not in (None, pull.base):
            raise RefusedError(
                f"{self._revision} was exported as #{pull.number}, which is for {pull.base}.",
                f"Change that PR's base to {named} on GitHub, then export again.",
            )
        return find_trunk(self._context, pull.base if pull else named, loader)

    def _describe(
        self, phabricator: "Phabricator", found: FoundRevision, text: ExportText
    ) -> WantedExport:
        revision, diff = found.revision, found.diffs[0]
        accepting = [phid for phid, status in revision.reviewers.items() if status == "accepted"]
        users = phabricator.users([revision.author_phid, *accepting])
        author = users.get(revision.author_phid)
        login = author.login if author else "unknown"
        # Only arc and stacktool say who wrote a diff, and Conduit tells nobody's address.
        signed = next(
            (each for each in found.diffs if each.author_name and each.author_email), diff
        )
        name = signed.author_name or (author and author.real_name) or login
        address = signed.author_email or f"{login}@{urlsplit(phabricator.url).hostname}"
        if not signed.author_email:
            self._note(f"{revision.id} has no address for {name}, so the commit says {address}.")
        name, address = (_NOT_IN_AN_IDENT.sub("", str(part)).strip() for part in (name, address))
        message = text.message(sorted(users[phid].login for phid in accepting if phid in users))
        ident = f"{name or login} <{address}>"
        return WantedExport(revision.id, phabricator.patch(diff), message, ident, diff.created)

    def _read_tip(self, tip: str | None) -> ExportCommit | None:
        if tip is None:
            return None
        clone = self._context.clone
        if not objects.present(clone, [tip]):
            self._context.transport.fetch([tip])
        commit = objects.read_commit(clone, tip)
        exported = ExportCommit.read(commit)
        if exported is None and not self._options.force:
            raise RefusedError(
                f"{self._branch} is at {commit.label} by {commit.author_name}, "
                "which is not as an export left it.",
                f"Bring that change into {self._revision}, then overwrite the branch: "
                f"`stacktool phab export {self._revision} --force`",
            )
        return exported

    def _commit(self, draft: Commit, tip: str | None) -> RefUpdate:
        """Write the commit, and let the pre-push hook see it."""
        context = self._context
        writer = CommitWriter(context.clone, dry_run=context.dry_run)
        update = RefUpdate(self._branch, tip, writer.write(draft).oid)
        writer.flush()
        if self._options.verify and not context.dry_run:
            hooks.run_pre_push(context.clone, context.remote, [update], context.progress.relay)
        return update

    def _note(self, note: str) -> None:
        self._notes[note] = None

    def _report(
        self, commit: str | None, text: ExportText, pull: PullRequest | None, trunk: Trunk
    ) -> Report:
        number, url = (pull.number, pull.url) if pull else (None, None)
        summary = Summary(commit, text.title, number, url, self._branch, trunk.name, self._revision)
        return Report((ReportRow(summary, self._action or "unchanged"),), tuple(self._notes))
