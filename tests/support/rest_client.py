"""stacktool's GitHub client against the sandbox, and one call of each kind."""

from contextlib import closing

from stacktool.cli.terminal import Terminal
from stacktool.github.apps import App
from stacktool.github.client import GitHub
from stacktool.github.connection import Connection, Preferences
from stacktool.github.statuses import CommitStatus
from stacktool.github.tokens import Token
from stacktool.model.remote import RepoId
from tests.sandbox.actors import in_git_dir
from tests.support.actions import workflow
from tests.support.person import SkippingClock


class Client:
    """Each use of `github` is a new session, so that none can reuse an earlier tunnel."""

    def __init__(self, sandbox, closer):
        self.sandbox, self._closer = sandbox, closer
        self.env = {"REQUESTS_CA_BUNDLE": str(sandbox.ca_file)}
        self.preferences = Preferences()
        self.progress = Terminal({})
        self.repo = RepoId(sandbox.host, "acme", "kernels")
        self.labs = RepoId(sandbox.host, "labs", "models")
        self.trunk = in_git_dir(sandbox, "rev-parse", "main")
        sandbox.add_repository("labs/models", {"gpu.yml": workflow()})

    @property
    def connection(self):
        token = Token(self.sandbox.token("alice"), "the test")
        made = Connection(
            self.repo.host, token, self.env, SkippingClock(), self.progress, self.preferences
        )
        return self._closer.enter_context(closing(made))

    @property
    def github(self):
        return GitHub(self.connection)

    @property
    def app(self):
        app = self.sandbox.app()
        return App(self.repo.host, str(app.id), app.private_key, self.env, SkippingClock())

    def dispatch(self):
        return self.github.actions.dispatch(self.labs, "gpu.yml", "main", {})

    def requests_of(self, call):
        before = len(self.sandbox.rest_exchanges)
        return call(), len(self.sandbox.rest_exchanges) - before


CALLS = {
    "permission": lambda c: c.github.rest.permission(c.repo, "alice"),
    "rulesets": lambda c: c.github.ruleset_rules(c.repo, "main"),
    "status": lambda c: c.github.post_statuses(
        c.repo, [(c.trunk, CommitStatus("lint", "success", "Fine"))]
    ),
    "dispatch": Client.dispatch,
    "runs": lambda c: c.github.actions.runs(c.labs),
    "workflow": lambda c: c.github.actions.workflow_state(c.labs, "gpu.yml"),
    "installations": lambda c: c.app.installations(c.progress),
    "installation": lambda c: c.app.installation_of("acme/kernels", c.progress),
    "token": lambda c: c.app.grant(c.sandbox.app().installation_id, "acme/kernels", c.progress),
}
