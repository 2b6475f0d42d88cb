import pytest

from stacktool.model.pulls.layout import Slot, branch_user, is_branch_name, next_slot
from stacktool.model.remote import RepoId, graphql_url, parse_pull_url, parse_remote_url, rest_url


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://github.com/o/r", "github.com/o/r"),
        ("https://me:secret@GitHub.com:443/o/r.git/", "github.com/o/r"),
        ("ssh://git@ssh.github.com:443/o/r.git", "github.com/o/r"),
        ("org-123@github.com:o/r.git", "github.com/o/r"),
        ("git@github.com:/o/r.git", "github.com/o/r"),
        ("git@github.com:my-org/r.js.git", "github.com/my-org/r.js"),
        ("https://github.com/o/.github", "github.com/o/.github"),
        ("https://ghe.example:8443/o/r.git", "ghe.example:8443/o/r"),
        ("ssh://git@ghe.example:2222/o/r", "ghe.example/o/r"),
        ("https://[::1]:8443/o/r", "[::1]:8443/o/r"),
    ],
)
def test_any_legal_remote_names_its_repository(url, expected):
    assert parse_remote_url(url).repo.key == expected


@pytest.mark.parametrize(
    "url",
    [
        "",
        "/srv/o/r.git",
        "../o/r",
        "file:///o/r",
        "https://github.com/o",
        "https://github.com:port/o/r",
        "ssh://-oProxyCommand=x/o/r",
        "ext::sh -c o/r",
    ],
)
def test_anything_else_is_no_repository(url):
    assert parse_remote_url(url) is None


@pytest.mark.parametrize(
    ("host", "rest", "graphql"),
    [
        ("github.com", "https://api.github.com", "https://api.github.com/graphql"),
        ("acme.ghe.com", "https://api.acme.ghe.com", "https://api.acme.ghe.com/graphql"),
        ("ghe.example", "https://ghe.example/api/v3", "https://ghe.example/api/graphql"),
    ],
)
def test_each_kind_of_host_has_its_api(host, rest, graphql):
    assert (rest_url(host), graphql_url(host)) == (rest, graphql)


def test_a_pull_url_ignores_case_and_what_follows_the_number():
    link = parse_pull_url("https://GitHub.com/O/R/pull/12/files#diff")

    assert (link.repo.key, link.number) == (RepoId("github.com", "o", "r").key, 12)
    assert parse_pull_url("https://github.com/o/r/pull/12x") is None


def test_slots():
    assert Slot.of_head("gh/al_ice/12/head") == Slot("al_ice", 12)
    assert Slot.of_head("gh/alice/12/orig") is Slot.of_head("feature/head") is None
    assert next_slot("Alice", ["gh/alice/4/orig", "gh/bob/9/head", "gh/alice/x"]) == Slot(
        "Alice", 5
    )
    assert branch_user("stackbot[bot]") == "stackbot"


def test_branch_names_follow_gits_rules():
    assert all(map(is_branch_name, ["main", "release/2.1", "é", "a=b"]))
    assert not any(map(is_branch_name, ["", "-x", "a b", "a..b", "a/", "a.lock", "a:b", "x/.y"]))
