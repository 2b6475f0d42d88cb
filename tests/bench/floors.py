"""The latency of the fewest remote calls that could do each job, one after another.

They keep to the rules: five requests in flight, five mutations a request, PRs opened in stack
order, a look before any write, bases before heads, and a reread before each edit.
"""

from math import ceil

from tests.bench.wiretap import GIT, READ, WRITE

MOST = 5  # requests in flight, and mutations in a request


def calls(row, size):
    """What each is for, and its seconds."""
    look = [("look", READ)]
    if row == "help":
        return []
    if row == "unchanged":
        return look
    if row == "top":
        return [*look, ("push", GIT)]
    if row == "bottom":
        return [*look, ("push bases", GIT), ("push heads", GIT)]
    # Each of the five requests in flight makes its share of the writes, five at a time.
    share = ceil(size / MOST)
    requests = ceil(share / MOST)
    if row == "land":
        return [
            *look,
            ("push trunk and bases", GIT),
            ("comment", share * WRITE + requests * READ),
            ("see merged", READ),
            ("delete", GIT),
        ]
    return [
        *look,
        ("push", GIT),
        ("open PRs", size * WRITE + share * READ),
        ("reread and list, while pushing links", max(share * WRITE + 2 * requests * READ, GIT)),
    ]


def floor(row, size):
    return sum(seconds for _, seconds in calls(row, size))


def spelled_out(row, size):
    return " + ".join(f"{purpose} {seconds:.2f}" for purpose, seconds in calls(row, size))
