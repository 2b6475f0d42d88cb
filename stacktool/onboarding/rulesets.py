"""The rules that rulesets put on a branch, one by one, and which of them bind the viewer."""

from collections.abc import Collection
from itertools import count
from typing import NamedTuple
from urllib.parse import quote

from stacktool.github.client import GitHub
from stacktool.model.remote import RepoId

_PAGE = 100


class Rule(NamedTuple):
    kind: str  # GitHub's name for it, like non_fast_forward
    ruleset: str
    may_bypass: bool  # with a push


class Rulesets:
    def __init__(self, github: GitHub, repo: RepoId) -> None:
        self._github = github
        self._root = f"/repos/{repo.slug}"
        self._kinds: dict[str, list[tuple[str, int | None]]] = {}
        self._details: dict[int | None, tuple[str, bool]] = {None: ("a ruleset", False)}

    def on(self, branch: str, kinds: Collection[str]) -> list[Rule]:
        """The branch need not exist."""
        if branch not in self._kinds:
            self._kinds[branch] = self._read(branch)
        found = self._kinds[branch]
        return [Rule(kind, *self._about(number)) for kind, number in found if kind in kinds]

    def _read(self, branch: str) -> list[tuple[str, int | None]]:
        rules: list[tuple[str, int | None]] = []
        for page in count(1):
            path = f"{self._root}/rules/branches/{quote(branch)}?per_page={_PAGE}&page={page}"
            reply = self._github.rest.send("GET", path)
            # Any other answer comes from a server, or a plan, without rulesets.
            found = reply.body if reply.status == 200 else []
            rules += [(rule["type"], rule.get("ruleset_id")) for rule in found]
            if len(found) < _PAGE:
                break
        return rules

    def _about(self, number: int | None) -> tuple[str, bool]:
        if number not in self._details:
            reply = self._github.rest.send("GET", f"{self._root}/rulesets/{number}")
            found = reply.body if reply.status == 200 else {}
            name = f'the ruleset "{found["name"]}"' if found else f"ruleset {number}"
            may_bypass = found.get("current_user_can_bypass") in ("always", "exempt")
            self._details[number] = name, may_bypass
        return self._details[number]
