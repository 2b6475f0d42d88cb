"""Who owns the files of a pull request, by the CODEOWNERS of its base branch."""

import re

from stacktool.sandbox.forge import diffs
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.pulls import PullRecord
from stacktool.sandbox.forge.state import State

_PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
_SIZE_LIMIT = 3 * 1024 * 1024
_OWNER = re.compile(r"@[\w-]+(/[\w.-]+)?|[^@\s]+@[^@\s]+")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def awaited(hub: Hub, pull: PullRecord, approvers: set[str]) -> list[str]:
    """The owners of the changed files that none of their owners has approved."""
    lines = _read(hub, pull.comparison.base)
    files = diffs.changed_files(hub, pull.comparison) if lines else []
    waiting: list[str] = []
    for path in filter(None, (path for file in files for path in (file.path, file.previous_path))):
        owners = next((owners for pattern, owners in lines[::-1] if pattern.fullmatch(path)), [])
        writers = {owner: logins for owner in owners if (logins := _writers(hub.state, owner))}
        if not any(approvers & logins for logins in writers.values()):
            waiting += (owner.removeprefix("@") for owner in writers)
    return list(dict.fromkeys(waiting))


def _read(hub: Hub, commit: str) -> list[tuple[re.Pattern[str], list[str]]]:
    file = next(filter(None, (hub.git.read_object(f"{commit}:{path}") for path in _PLACES)), None)
    if file is None or file.kind != "blob" or len(file.content) >= _SIZE_LIMIT:
        return []
    lines = []
    for line in file.content.decode(errors="replace").splitlines():
        words = re.findall(r"(?:\\.|\S)+", re.sub(r"(^|\s)#.*", "", line))
        if words and not re.search(r"^!|\[", words[0]) and all(map(_OWNER.fullmatch, words[1:])):
            lines.append((_compile(words[0]), words[1:]))
    return lines


def _compile(pattern: str) -> re.Pattern[str]:
    """As in .gitignore, except that `docs/*` does not descend."""
    start = "" if "/" in pattern.rstrip("/") else "(?:.*/)?"
    tokens = re.findall(r"\*\*/|\*\*|\\.|.", pattern.strip("/"))
    middle = "".join(_WILDCARDS.get(token) or re.escape(token[-1]) for token in tokens)
    end = "/.*" if pattern.endswith("/") else "" if pattern.endswith("/*") else "(?:/.*)?"
    return re.compile(start + middle + end, re.DOTALL)


def _writers(state: State, owner: str) -> set[str]:
    organization, slash, slug = owner.removeprefix("@").partition("/")
    if slash:
        team = state.team(slug) if organization.lower() == state.repository.owner.lower() else None
        logins = team.members if team else []
    else:
        names = {name.lower(): u.login for u in state.users for name in (f"@{u.login}", u.email)}
        logins = [names[owner.lower()]] if owner.lower() in names else []
    return set(filter(state.can_push, logins))
