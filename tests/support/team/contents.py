"""Comparing what git and GitHub hold with the record, line by line. A difference ends the run."""

from collections import defaultdict

from tests.support.team.people import UNTRACKED
from tests.support.team.record import AUTHORS
from tests.support.team.trees import files_of

_TITLE_AND_CREDIT = "%H%x09%s%x09%ae%x09%(trailers:key=Co-authored-by,valueonly,separator=%x2C)"


def check_trunk(github, record, known):
    """Returns its commits, oldest first. `known` are those that have been checked."""
    commits = github.git("rev-list", "--reverse", "main").split()
    assert commits[: len(known)] == known, "the trunk was rewritten"
    assert len(commits) == len(record.trunk), (
        f"the trunk has {len(commits) - len(known)} new commits, "
        f"not {len(record.trunk) - len(known)}"
    )
    new = list(zip(commits, record.trunk, strict=True))[len(known) :]
    _check_trees(github.git, {oid: (f"the trunk's {oid[:10]}", tree) for oid, tree in new})
    return commits


def check_pulls(github, record):
    pulls = {pull["number"]: pull for pull in github.pulls()}
    assert len(pulls) == record.pulls_opened, f"{len(pulls)} PRs, not {record.pulls_opened}"
    heads = {}
    for change in record.changes:
        pull = pulls[change.pr]
        assert change.is_open == (pull["state"] == "open"), f"{change} is {pull['state']}"
        if change.is_open:
            heads[pull["head"]["sha"]] = f"the head of {change}", change.latest.tree
    _check_trees(github.git, heads)


def check_stacks(people, record, trunk):
    for login in AUTHORS:
        person, stack = people.clones[login], record.stacks[login]
        status = person.git("status", "--porcelain")
        assert status == f"?? {UNTRACKED}", f"{login}'s files are not as they were left: {status}"
        log = person.git_bytes("log", "--reverse", f"--format={_TITLE_AND_CREDIT}").decode()
        rows = [line.split("\t") for line in log.splitlines()]
        own = [row for row in rows if row[0] not in trunk]
        trees = record.trees_of(stack)
        base = len(rows) - len(own) - 1
        assert base == stack.base, f"{login} is on {trunk[base]}, not {trunk[stack.base]}"
        _check_trees(person.git, {rows[-1][0]: (f"{login}'s branch", trees[-1])})

        found, titles = [row[1] for row in own], [copy.change.title for copy in stack.copies]
        assert found == titles, f"{login} has the commits {found}, not {titles}"
        wanted = {}
        for (oid, _, author, credit), copy, tree in zip(own, stack.copies, trees[1:], strict=True):
            change, name = copy.change, f"{login}'s commit of {copy.change}"
            credited = {each.split()[0].lower() for each in credit.split(",") if each}
            assert author.startswith(f"{change.author}@"), f"{name} is by {author}"
            assert credited <= change.co_authors, f"{name} credits {credit}, who wrote none of it"
            wanted[oid] = name, tree
        _check_trees(person.git, wanted)


def _check_trees(git, wanted):
    """`wanted` has a name and a tree for each commit."""
    if not wanted:
        return
    found = {commit: defaultdict(list) for commit in wanted}
    for row in git("grep", "--no-color", "-e", "", *wanted, "--").splitlines():
        commit, path, line = row.split(":", 2)
        found[commit][path].append(line)
    for commit, (name, tree) in wanted.items():
        files = files_of(tree)
        due, there = (
            {line for lines in each.values() for line in lines} for each in (files, found[commit])
        )
        assert due == there, (
            f"in {name}, lost: {sorted(due - there)}; back or stray: {sorted(there - due)}"
        )
        assert files == found[commit], f"{name} has {sorted(found[commit])}, not {sorted(files)}"
