import json
from collections.abc import Callable
from subprocess import CompletedProcess

import pytest

from stacktool.sandbox import Sandbox
from tests.conformance import tools
from tests.conformance.graphql_checker import GraphQLChecker
from tests.conformance.rest_checker import RestChecker
from tests.sandbox.actors import Actor
from tests.sandbox.fixtures import *  # noqa: F403
from tests.support.bot import bot  # noqa: F401


@pytest.fixture(scope="session")
def graphql_checker() -> GraphQLChecker:
    return GraphQLChecker(tools.installed(tools.GRAPHQL_SCHEMA).read_text(encoding="utf-8"))


@pytest.fixture(scope="session")
def rest_checker() -> RestChecker:
    return RestChecker(json.loads(tools.installed(tools.OPENAPI_DESCRIPTION).read_bytes()))


@pytest.fixture
def traffic_problems(
    graphql_checker: GraphQLChecker, rest_checker: RestChecker
) -> Callable[[Sandbox], list[str]]:
    """Where the API traffic since a sandbox's last reset departs from GitHub's descriptions."""

    def find(box: Sandbox) -> list[str]:
        assert box.graphql_documents or box.rest_exchanges, "There was no traffic to check."
        problems = []
        for document in box.graphql_documents:
            problems += graphql_checker.document_problems(document.query, document.variables)
        for exchange in box.rest_exchanges:
            problems += rest_checker.problems(exchange)
        return list(dict.fromkeys(problems))

    return find


@pytest.fixture
def ghstack(box: Sandbox, author: Actor) -> Callable[..., CompletedProcess[str]]:
    """Runs unmodified ghstack as alice in her clone."""
    program = tools.installed(tools.GHSTACK)
    (author.home / ".ghstackrc").write_text(
        "[ghstack]\n"
        f"github_url = {box.host}\n"
        f"github_oauth = {box.token('alice')}\n"
        "github_username = alice\n"
    )
    author.env["GHSTACKRC_PATH"] = str(author.home / ".ghstackrc")
    return lambda *args, check=True: author.run(program, *args, check=check)


@pytest.fixture
def gh(author: Actor) -> Callable[..., CompletedProcess[str]]:
    """Runs gh as alice, with everything switched off that would contact another host."""
    program = tools.on_path("gh")
    author.env |= {
        "GH_NO_UPDATE_NOTIFIER": "1",
        "GH_NO_EXTENSION_UPDATE_NOTIFIER": "1",
        "GH_TELEMETRY": "false",
        "DO_NOT_TRACK": "1",
    }
    return lambda *args, check=True: author.run(program, *args, cwd=author.home, check=check)
