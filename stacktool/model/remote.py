"""Which GitHub repository a git URL names, and where its API is."""

import re
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

PUBLIC_HOST = "github.com"

_SCP_STYLE = re.compile(r"(?:[^@/\s]+@)?(?P<host>\[[^\]/]+\]|[^:@/\s]+):(?P<path>[^\s:]+)")
_HOST = re.compile(r"(?:[a-z0-9_][a-z0-9_.-]*|\[[0-9a-f:]+\])(?::[0-9]{1,5})?")
_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_PULL_URL = re.compile(
    r"https?://([^/\s]+)/([\w.-]+)/([\w.-]+)/pull/([1-9][0-9]{0,8})(?:[/?#]\S*)?", re.ASCII
)
_SSH_SCHEMES = {"ssh", "git+ssh", "ssh+git"}


@dataclass(frozen=True)
class RepoId:
    """A repository's host, owner and name."""

    host: str
    owner: str
    name: str

    @property
    def slug(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def key(self) -> str:
        """Equal for two spellings of one repository, since GitHub ignores case."""
        return f"{self.host}/{self.slug}".lower()

    def pull_url(self, number: int) -> str:
        return f"https://{self.host}/{self.slug}/pull/{number}"


class PullLink(NamedTuple):
    """The repository and number in a PR's URL."""

    repo: RepoId
    number: int


class RemoteUrl(NamedTuple):
    """The repository that a git URL names, and whether it is reached by ssh."""

    repo: RepoId
    over_ssh: bool


def parse_pull_url(text: str) -> PullLink | None:
    if match := _PULL_URL.fullmatch(text):
        return PullLink(RepoId(match[1].lower(), match[2], match[3]), int(match[4]))
    return None


def parse_remote_url(url: str) -> RemoteUrl | None:
    """None for a local path, or anything else that is not HOST/OWNER/NAME."""
    if "://" in url:
        try:
            parts = urlsplit(url)
            host, port = parts.hostname or "", parts.port
        except ValueError:
            return None
        if parts.scheme not in {"https", "http", "git", *_SSH_SCHEMES}:
            return None
        host = f"[{host}]" if ":" in host else host
        if parts.scheme == "https" and port not in (None, 443):
            host = f"{host}:{port}"
        path, over_ssh = parts.path, parts.scheme in _SSH_SCHEMES
    elif match := _SCP_STYLE.fullmatch(url):
        host, path, over_ssh = match["host"], match["path"], True
    else:
        return None
    names = path.strip("/").removesuffix(".git").split("/")
    if len(names) != 2 or not all(map(_NAME.fullmatch, names)) or not is_host(host):
        return None
    return RemoteUrl(RepoId(web_host(host), *names), over_ssh)


def is_host(text: str) -> bool:
    return _HOST.fullmatch(text.lower()) is not None


def web_host(host: str) -> str:
    host = host.lower()
    return PUBLIC_HOST if host in {"ssh.github.com", "www.github.com"} else host


def is_cloud_host(host: str) -> bool:
    """Run by GitHub itself, as opposed to an Enterprise Server."""
    return host == PUBLIC_HOST or host.endswith(".ghe.com")


def rest_url(host: str) -> str:
    return f"https://api.{host}" if is_cloud_host(host) else f"https://{host}/api/v3"


def graphql_url(host: str) -> str:
    return f"https://api.{host}/graphql" if is_cloud_host(host) else f"https://{host}/api/graphql"
