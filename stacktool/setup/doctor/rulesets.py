"""The rules that rulesets put on a branch, one by one, and which of them bind the viewer."""

from collections.abc import Collection
from typing import NamedTuple

from stacktool.github.client import GitHub
from stacktool.model.remote import RepoId


class Rule(NamedTuple):
    kind: str  # GitHub's name for it, like non_fast_forward
    ruleset: str
    may_bypass: bool  # with a push


class Rulesets:
    def __init__(self, github: GitHub, repo: RepoId) -> None:
        self._github = github
        self._repo = repo
        self._kinds: dict[str, list[tuple[str, int | None]]] = {}
        self._details: dict[int | None, tuple[str, bool]] = {None: ("a ruleset", False)}

    def on(self, branch: str, kinds: Collection[str]) -> list[Rule]:
        """The branch need not exist."""
        if branch not in self._kinds:
            rules = self._github.ruleset_rules(self._repo, branch)
            self._kinds[branch] = [(rule["type"], rule.get("ruleset_id")) for rule in rules]
        found = self._kinds[branch]
        return [Rule(kind, *self._about(number)) for kind, number in found if kind in kinds]

    def _about(self, number: int | None) -> tuple[str, bool]:
        if number not in self._details:
            reply = self._github.rest.send("GET", f"/repos/{self._repo.slug}/rulesets/{number}")
            found = reply.body if reply.status == 200 else {}
            name = f'the ruleset "{found["name"]}"' if found else f"ruleset {number}"
            may_bypass = found.get("current_user_can_bypass") in ("always", "exempt")
            self._details[number] = name, may_bypass
        return self._details[number]
