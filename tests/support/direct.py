"""The promises that hold for a stack in the direct layout, checked from outside."""


def submit_direct(person, *args):
    """Submit, and check that each PR targets the one below and shows exactly its commit."""
    outcome = person.run("submit", "--json", *args)
    assert_chain_shows_its_commits(person, outcome.changes)
    return outcome


def direct_stack(person, *titles):
    return person.set_up(_submit_new_stack, *titles)


def _submit_new_stack(person, *titles):
    person.stack(*titles)
    return submit_direct(person, "--direct")


def assert_chain_shows_its_commits(person, changes):
    github, below = person.github, None
    open_pulls = {pull["number"]: pull for pull in github.pulls("open")}
    local, remote = [], []
    for change in changes:
        if change["action"] != "skipped":
            pull, commit = open_pulls[change["pr"]], change["commit"]
            head, base = pull["head"]["ref"], pull["base"]["ref"]
            assert (head, base) == (change["head"], change["base"])
            assert base == below or (below is None and not base.startswith("gh/"))
            slot = head.removesuffix("/head")
            start = github.git("merge-base", "--all", base, head)
            local += [commit, f"{commit}^{{tree}}", f"{commit}^^{{tree}}"]
            remote += [f"{slot}/orig", f"{head}^{{tree}}", f"{start}^{{tree}}"]
            assert len(set(github.git("rev-parse", head, f"{slot}/next").split())) == 1
        below = change["head"] or below
    head_now, *expected = person.git("rev-parse", "HEAD", *local).split()
    assert github.git("rev-parse", *remote).split() == expected
    assert head_now == changes[-1]["commit"]


def assert_only_direct_branches(github, changes):
    """GitHub has these PRs, all open, and their three branches each."""
    states = {pull["number"]: pull["state"] for pull in github.pulls()}
    assert states == {change["pr"]: "open" for change in changes}
    slots = [change["head"].removesuffix("/head") for change in changes]
    expected = {f"{slot}/{kind}" for slot in slots for kind in ("head", "next", "orig")}
    assert set(github.branches()) == expected


def assert_comments_list_the_stack(person, changes):
    """Each PR has one comment, which its commit names, and no list in its body."""
    github, numbers = person.github, [change["pr"] for change in reversed(changes)]
    for change in changes:
        own = change["pr"]
        (comment,) = github.rest("GET", f"issues/{own}/comments")
        rows = [f"* {'__->__ ' * (number == own)}#{number}" for number in numbers]
        assert comment["body"].splitlines()[1:] == rows
        assert person.trailers(change["commit"])["ghstack-comment-id"] == str(comment["id"])
        assert github.listed(own) == []


def files_ever_shown(github, number):
    return set().union(*github.sandbox.shown_files(number))


def approved_direct_stack(person, route, *titles):
    for number in direct_stack(person, *titles).column("pr"):
        person.github.review(number)
    if route == "merge":
        person.github.sandbox.protect("main", approvals=1)


def assert_landed(github, numbers):
    """Each PR is over, has one comment that names its one commit, and has no branch."""
    log = [line.split(" ", 1) for line in github.git("log", "--format=%H %s", "main").splitlines()]
    for number in numbers:
        (commit,) = (oid for oid, title in log if title.endswith(f"(#{number})"))
        comments = github.rest("GET", f"issues/{number}/comments")
        assert sum(commit in comment["body"] for comment in comments) == 1
    assert github.pulls("open") == []
    assert github.branches() == {}


def native_stacks(github):
    stacks = github.rest("GET", "stacks")
    return [[member["number"] for member in stack["pull_requests"]] for stack in stacks]
