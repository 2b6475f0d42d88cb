"""The repository's settings, CODEOWNERS and PR template, as the trunk has them."""

from stacktool.changes.local_stack import Trunk
from stacktool.errors import ConfigError
from stacktool.git import objects
from stacktool.git.clone import Clone
from stacktool.model import limits
from stacktool.model.pulls.code_owners import MOST_BYTES, PLACES, CodeOwners
from stacktool.model.settings.config import CONFIG_FILE, Config, parse_config
from stacktool.model.text import decode_file, normalize

_TEMPLATE_FOLDERS = (".github/", "", "docs/")
_TEMPLATE_NAMES = ("pull_request_template.md", "pull_request_template.txt", "pull_request_template")


def trunk_config(clone: Clone, trunk: Trunk) -> Config:
    raw = objects.read_file(clone, trunk.tip, CONFIG_FILE)
    return Config() if raw is None else parse_config(raw, f"{CONFIG_FILE} on {trunk.name}")


def usable_trunk_config(clone: Clone, trunk: Trunk) -> tuple[Config, list[str]]:
    """The defaults and a note if the file is broken, since the work at hand may be its fix."""
    try:
        return trunk_config(clone, trunk), []
    except ConfigError as error:
        return Config(), [f"{error.message} Its settings were ignored."]


def local_config_file(clone: Clone) -> bytes | None:
    """The checkout's copy, of which just enough is read to tell that it is too large."""
    if clone.worktree is None or not (path := clone.worktree / CONFIG_FILE).is_file():
        return None
    try:
        with path.open("rb") as file:
            return file.read(limits.CONFIG_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{CONFIG_FILE} cannot be read: {error.strerror}.") from error


def local_config(clone: Clone) -> Config:
    raw = local_config_file(clone)
    return Config() if raw is None else parse_config(raw, CONFIG_FILE)


def check_local_config(clone: Clone) -> None:
    """The checkout's copy decides nothing, but a mistake should not wait for the trunk."""
    local_config(clone)


def code_owners(clone: Clone, trunk: Trunk) -> CodeOwners:
    files = objects.read_blobs(clone, [f"{trunk.tip}:{path}" for path in PLACES])
    raw = next((content for content in files if content is not None), b"")
    if len(raw) >= MOST_BYTES:
        raise ConfigError(
            f"CODEOWNERS on {trunk.name} is over GitHub's limit of 3 MiB, so no owner is known.",
            "Shorten it, and merge that change on GitHub.",
        )
    return CodeOwners(decode_file(raw, "surrogateescape"))


def pull_template(clone: Clone, trunk: Trunk) -> str:
    """The repository's PR template, or nothing."""
    folders = [folder or "." for folder in _TEMPLATE_FOLDERS]
    paths = {path.lower(): path for path in objects.list_files(clone, trunk.tip, folders)}
    wanted = (folder + name for folder in _TEMPLATE_FOLDERS for name in _TEMPLATE_NAMES)
    if (path := next(filter(None, map(paths.get, wanted)), None)) is None:
        return ""
    raw = objects.read_file(clone, trunk.tip, path) or b""
    return normalize(decode_file(raw, "surrogateescape"))[: limits.DESCRIPTION_LENGTH]
