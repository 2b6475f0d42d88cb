"""Which lines two files share. difflib is quadratic on repeated lines, and not minimal."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

Pair = tuple[int, int]

# A search costs the square of its edits, so a longer one is cut into pieces of this many.
_MOST_EDITS = 200


def shared_lines(left: Sequence[str], right: Sequence[str]) -> list[Pair]:
    """Indexes of equal lines, rising on both sides. As many as can be, unless edits abound."""
    common = set(left) & set(right)
    left_at = [at for at, line in enumerate(left) if line in common]
    right_at = [at for at, line in enumerate(right) if line in common]
    a, b = [left[at] for at in left_at], [right[at] for at in right_at]
    pairs, reached = _search(a, b, (0, 0), (len(a), len(b)))
    if reached != (len(a), len(b)):
        pairs = _search_between_anchors(a, b)
    return [(left_at[x], right_at[y]) for x, y in pairs]


def _search_between_anchors(a: list[str], b: list[str]) -> list[Pair]:
    pairs, start = list[Pair](), (0, 0)
    for anchor in [*_anchors(a, b), (len(a), len(b))]:
        while start[0] < anchor[0] and start[1] < anchor[1]:
            found, start = _search(a, b, start, anchor)
            pairs += found
        pairs.append(anchor)
        start = anchor[0] + 1, anchor[1] + 1
    return pairs[:-1]


def _anchors(a: list[str], b: list[str]) -> list[Pair]:
    """The longest rising run of lines that each file has once, as in a patience diff."""
    in_a, in_b = Counter(a), Counter(b)
    place = {line: y for y, line in enumerate(b) if in_a[line] == in_b[line] == 1}
    tails: list[Pair] = []
    previous: dict[Pair, Pair | None] = {}
    for x, line in enumerate(a):
        if (y := place.get(line)) is not None:
            length = bisect_left(tails, y, key=lambda pair: pair[1])
            previous[x, y] = tails[length - 1] if length else None
            tails[length : length + 1] = [(x, y)]
    run, link = [], tails[-1] if tails else None
    while link:
        run.append(link)
        link = previous[link]
    return run[::-1]


def _search(a: list[str], b: list[str], start: Pair, goal: Pair) -> tuple[list[Pair], Pair]:
    """Myers' algorithm. Gives the pairs up to the goal, or up to the farthest point reached."""
    a_end, b_end = goal
    # For each number of edits, by diagonal x - y: the x reached, the x at which its run of equal
    # lines began, and the diagonal that it came from.
    rounds: list[dict[int, tuple[int, int, int]]] = []
    entries = {start[0] - start[1]: (start[0], 0)}
    while True:
        reached = {}
        following: dict[int, tuple[int, int]] = {}
        for diagonal, (began, origin) in entries.items():
            x, y = began, began - diagonal
            while x < a_end and y < b_end and a[x] == b[y]:
                x += 1
                y += 1
            reached[diagonal] = x, began, origin
            # Diagonals come in rising order, so only the one below can have an entry already.
            if y < b_end and following.get(diagonal - 1, (-1,))[0] < x:
                following[diagonal - 1] = x, diagonal
            if x < a_end:
                following[diagonal + 1] = x + 1, diagonal
        rounds.append(reached)
        entries = following
        if reached.get(a_end - b_end, (-1,))[0] == a_end or len(rounds) > _MOST_EDITS:
            break
    diagonal = max(reached, key=lambda k: (2 * reached[k][0] - k, -abs(a_end - b_end - k)))
    farthest = reached[diagonal][0], reached[diagonal][0] - diagonal
    pairs: list[Pair] = []
    for reached in reversed(rounds):
        end, began, origin = reached[diagonal]
        pairs += ((x, x - diagonal) for x in reversed(range(began, end)))
        diagonal = origin
    return pairs[::-1], farthest
