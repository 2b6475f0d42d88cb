"""A local look-alike of GitHub Enterprise Server: real git over HTTPS, REST and GraphQL.

`forge` holds what GitHub knows and the rules it applies, `differential` the same for a small
Phabricator, `web` serves both, and `Sandbox` is the handle that starts it and flips its switches.
"""

from stacktool.sandbox.box import Sandbox
from stacktool.sandbox.errors import SandboxError
from stacktool.sandbox.web.traffic import GraphQLDocument, RestExchange

__all__ = ["GraphQLDocument", "RestExchange", "Sandbox", "SandboxError"]
