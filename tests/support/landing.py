"""Getting stacks ready to land, and checking the trunk afterwards."""

from tests.support.person import SkippingClock
from tests.support.promises import assert_branches_only_moved_forward


def lines(*edits):
    return "".join(f"{dict(edits).get(number, f'line {number}')}\n" for number in range(1, 21))


def start_with(person, files):
    person.commit("Start\n", files)
    person.git("push", "origin", "HEAD:main")


def link_to(github, number):
    return f"Pull Request resolved: {github.pull(number)['html_url']}\n"


def approved_stack(person, *titles):
    return person.set_up(_approve_stack, *titles)


def _approve_stack(person, *titles):
    person.stack(*titles)
    numbers = person.submit().column("pr")[-len(titles) :]
    for number in numbers:
        person.github.review(number)
    return numbers


def set_policy(person, text, files=None):
    """Puts the settings on the trunk, and leaves the person on a branch from there."""
    person.set_up(_push_policy, text, tuple((files or {}).items()))


def _push_policy(person, text, files):
    person.commit("Policy\n", {".stacktool.toml": text, **dict(files)})
    person.git("push", "origin", "HEAD:main")


def ordinary_pull(person, branch, title, body="", base="main"):
    person.git("push", "origin", f"HEAD:refs/heads/{branch}")
    fields = {"head": branch, "base": base, "title": title, "body": body}
    return person.github.rest("POST", "pulls", "alice", **fields)["number"]


def land(person, *args, expect=0):
    return person.run("land", "--json", *args, expect=expect)


def blockers(person, *args, expect=3):
    """Those of each PR, from a land that is refused and changes nothing."""
    outcomes = []
    writes = person.github.writes_by(lambda: outcomes.append(land(person, *args, expect=expect)))
    assert writes == []
    return outcomes[0].column("blockers")


def titles_on(github, branch="main"):
    """Oldest first, without the repository's first commit."""
    return github.git("log", "--reverse", "--format=%s", branch).splitlines()[1:]


def message_on(github, revision="main"):
    return github.git("log", "-1", "--format=%B", revision)


def comments_on(github, number):
    return [comment["body"] for comment in github.rest("GET", f"issues/{number}/comments")]


def assert_finished(github, numbers):
    """Each PR shows as merged, has one comment that names its one commit, and has no branch."""
    log = [line.split(" ", 1) for line in github.git("log", "--format=%H %s", "main").splitlines()]
    pulls = {pull["number"]: pull for pull in github.pulls()}
    branches = github.branches()
    for number in numbers:
        (commit,) = (oid for oid, title in log if title.endswith(f"(#{number})"))
        (comment,) = comments_on(github, number)
        assert commit in comment
        assert pulls[number]["merged_at"]
        slot = pulls[number]["head"]["ref"].removesuffix("head")
        assert not [branch for branch in branches if branch.startswith(slot)]
    for ref, old, new in github.ref_moves:
        if ref == "refs/heads/main" or (old and new and ref.endswith("/base")):
            github.git("merge-base", "--is-ancestor", old, new)
    github.ref_moves[:] = [move for move in github.ref_moves if not move[0].endswith("/base")]
    assert_branches_only_moved_forward(github)


class EventfulClock(SkippingClock):
    """Each time that stacktool sleeps, the next of these things happens."""

    def __init__(self, *events):
        super().__init__()
        self.events = list(events)

    def sleep(self, seconds):
        super().sleep(seconds)
        if seconds >= 1 and self.events:
            self.events.pop(0)()
