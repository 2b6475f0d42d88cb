"""A local look-alike of GitHub Enterprise Server: real git over HTTPS, REST and GraphQL.

`forge` and `actions` hold what GitHub knows and the rules it applies, `differential` the same for a
small Phabricator, `web` serves them, `webhooks` reports on them, and `Sandbox` is the handle that
starts it and flips switches.
"""

from stacktool.sandbox.actions.records import WorkflowRun
from stacktool.sandbox.differential.records import BuildMessage
from stacktool.sandbox.errors import SandboxError
from stacktool.sandbox.integrations import AppCredentials
from stacktool.sandbox.sandbox import Sandbox
from stacktool.sandbox.sibling import Sibling
from stacktool.sandbox.web.traffic import GraphQLDocument, RestExchange
from stacktool.sandbox.webhooks.deliveries import Attempt, Delivery

__all__ = [
    "AppCredentials",
    "Attempt",
    "BuildMessage",
    "Delivery",
    "GraphQLDocument",
    "RestExchange",
    "Sandbox",
    "SandboxError",
    "Sibling",
    "WorkflowRun",
]
