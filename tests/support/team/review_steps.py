"""The steps that change someone's stack or a PR.

Each public function but `opening` is a kind of step. It yields the ways to take that step now, each
as a function and its arguments after the script.
"""

from dataclasses import replace

from tests.support.team.people import People
from tests.support.team.record import (
    AUTHORS,
    MAINTAINER,
    LocalCopy,
    RecordedChange,
    RecordedStack,
    RecordedVersion,
)
from tests.support.team.trees import NAME, SHARED_FILES, diff_of, in_words, interdiff, patched

_TALLEST_STACK = 4


def set_up(script):
    """alice submits three PRs, of which two overlap, and dave submits two."""
    script.do(People.set_up, script.record.trunk[0])
    for login, overlaps in (("alice", (False, True, False)), ("dave", (False, False))):
        for is_overlapping in overlaps:
            _commit(script, login, is_overlapping)
        _submit(script, login)


def write(record):
    for login in AUTHORS:
        if len(record.stacks[login].copies) < _TALLEST_STACK:
            yield _write, login


def _write(script, login):
    if not script.record.stacks[login].copies:
        _go_to_trunk(script, login)
    _commit(script, login, is_overlapping=script.chance(0.4))
    if script.chance(0.8) and _can_submit(script.record, login):
        _submit(script, login)


def _go_to_trunk(script, login):
    script.record.stacks[login] = RecordedStack(script.record.tip)
    script.do(People.go_to_trunk, login)


def _commit(script, login, is_overlapping):
    record = script.record
    stack = record.stacks[login]
    tree = record.trees_of(stack)[-1]
    diff = script.addition(in_shared_file=True)
    (core,) = diff
    script.cores.add(core)
    diff |= script.addition()
    if is_overlapping and stack.copies:
        diff |= script.edit(tree, stack.copies[-1].diff, may_remove=False)
    elif script.chance(0.3):
        on_trunk = [spot for spot in tree if record.trunk[-1].get(spot) == tree[spot]]
        diff |= script.edit(tree, on_trunk, may_remove=True)
    elif script.chance(0.1):
        diff |= script.renaming(tree, script.random.choice(SHARED_FILES))
    change = RecordedChange(script.new("Change"), login, core)
    record.stacks[login] = stack.with_copy(len(stack.copies), LocalCopy(change, diff))
    script.do(People.commit, login, f"{change.title}\n\nWhy.", patched(tree, diff))
    script.say(f"{login} commits {change}: {in_words(diff)}", login)


def build_on(record):
    for login in AUTHORS:
        for change in filter(_can_check_out, record.changes):
            authors = {copy.change.author for copy in _stack_of(change).copies}
            if not record.stacks[login].copies and login not in authors:
                yield _build_on, login, change


def _build_on(script, login, change):
    _check_out(script, login, change)
    _commit(script, login, is_overlapping=script.chance(0.3))
    if _can_submit(script.record, login):
        _submit(script, login)


def _can_check_out(change):
    below = [copy.change for copy in change.latest.below]
    is_sound = all(each.is_in_first_review or each.is_on_trunk for each in below)
    return change.is_in_first_review and not change.latest.is_pushed and is_sound


def _stack_of(change):
    version = change.latest
    top = LocalCopy(change, version.diff, len(change.versions) - 1)
    return RecordedStack(version.base, (*version.below, top))


def _check_out(script, login, change):
    script.record.stacks[login] = _stack_of(change)
    script.do(People.check_out, login, change.pr)
    script.say(f"{login} checks out {change}")


def _own_copies(record):
    for login in AUTHORS:
        for place, copy in enumerate(record.stacks[login].copies):
            if copy.change.author == login:
                yield login, place, copy


def amend(record):
    for login, place, copy in _own_copies(record):
        if not copy.change.history:
            yield _amend, login, place


def _amend(script, login, place):
    stack = script.record.stacks[login]
    copy, above = stack.copies[place], stack.copies[place + 1 :]
    diff = _amended(script, copy, spared={spot for upper in above for spot in upper.diff})
    stack = script.record.stacks[login] = stack.with_copy(place, replace(copy, diff=diff))
    script.do(People.amend, login, len(above), script.record.trees_of(stack)[place + 1])
    script.say(f"{login} amends {copy.change}: {in_words(interdiff(copy.diff, diff))}", login)


def _amended(script, copy, spared):
    """With a line taken out, rewritten or added. It is never an earlier version over again."""
    change, diff = copy.change, copy.diff
    own = [s for s, (_, new) in diff.items() if new and s not in spared and s.slot != NAME]
    if not own or script.chance(0.3):
        return diff | script.addition()
    spot = script.random.choice(own)
    old, new = diff[spot]
    less = {other: pair for other, pair in diff.items() if other != spot}
    is_new = less and all(less != version.diff for version in change.versions)
    if spot != change.core and new not in script.taken_out and is_new:
        script.taken_out.add(new)
        return less
    return diff | {spot: (old, script.new("line"))}


def amend_and_submit(record):
    for login, place, copy in _own_copies(record):
        if copy.change.is_in_first_review and _can_submit(record, login):
            yield _amend_and_submit, login, place


def _amend_and_submit(script, login, place):
    _amend(script, login, place)
    _submit(script, login)


def amend_after_landing(record):
    for login, place, copy in _own_copies(record):
        if copy.change.is_on_trunk and not copy.is_remainder:
            yield _amend_after_landing, login, place


def _amend_after_landing(script, login, place):
    _amend(script, login, place)
    copy, *above = script.record.stacks[login].copies[place:]
    change = copy.change
    if not change.is_open and script.record.has_landed(copy) is False:
        script.do(People.submit_in_vain, login, len(above), change.history[-1])
        script.say(f"{login} tries to submit it, and is told where it landed")


def submit(record):
    for login in AUTHORS:
        stack = record.stacks[login]
        has_news = any(_is_unsubmitted(record, stack, n) for n in _own_places(stack, login))
        if has_news and _can_submit(record, login):
            yield _submit, login


def _own_places(stack, author):
    """Of the commits that the author would submit."""
    return [
        place
        for place, copy in enumerate(stack.copies)
        if copy.change.author == author and (copy.is_remainder or not copy.change.history)
    ]


def _can_submit(record, login):
    stack = record.stacks[login]
    places = _own_places(stack, login)

    def is_fit(place, copy):
        if place not in places:
            return copy.change.is_in_first_review or record.has_landed(copy)
        if copy.is_remainder:
            return record.has_landed(copy) is False
        return not copy.change.pr or (copy.change.is_open and copy.is_current)

    return bool(places) and all(is_fit(*pair) for pair in enumerate(stack.copies))


def _is_unsubmitted(record, stack, place):
    copy = stack.copies[place]
    if copy.is_remainder or not copy.change.pr:
        return True
    version, parent = copy.change.latest, record.trees_of(stack)[place]
    was = version.diff, version.parent, version.base, [each.change for each in version.below]
    now = copy.diff, parent, stack.base, [each.change for each in stack.copies[:place]]
    return version.is_pushed or was != now


def _submit(script, login, author=None, places=None):
    """Other people's PRs are left alone."""
    record, author = script.record, author or login
    stack = record.stacks[login]
    is_whole = places is None and all(copy.change.author == author for copy in stack.copies)
    places = places or _own_places(stack, author)
    revisions = [f"HEAD~{len(stack.copies) - 1 - place}" for place in places]
    trees = record.trees_of(stack)
    for place, revision in zip(places, revisions, strict=True):
        if not _is_unsubmitted(record, stack, place):
            continue
        copy = stack.copies[place]
        change = copy.change
        if copy.is_remainder:
            script.do(People.run, login, "unlink", revision)
            script.close(change)
            script.say(f"{login} unlinks what is left of {change}, and closes that PR")
            core = next(iter(copy.diff))
            change = RecordedChange(change.title, login, core, co_authors=set(change.co_authors))
        if not change.pr:
            change.pr, change.is_open = record.next_pull(), True
            record.changes.append(change)
        below = stack.copies[:place]
        change.versions.append(RecordedVersion(copy.diff, trees[place], stack.base, below))
        stack = stack.with_copy(place, LocalCopy(change, copy.diff, len(change.versions) - 1))
    record.stacks[login] = stack
    changes = [stack.copies[place].change for place in places]
    words = () if is_whole else ("--no-stack", *revisions)
    script.do(People.submit, login, [change.pr for change in changes], *words)
    versions = ", ".join(f"{change} v{len(change.versions)}" for change in changes)
    script.say(f"{login} submits {versions}", login)
    for change in changes:
        if change.approved != change.latest.diff:  # An approval has to outlast a mere rebase.
            change.approved = change.latest.diff
            script.do(People.approve, change.pr)


def rebase(record):
    for login in AUTHORS:
        stack = record.stacks[login]
        if stack.copies and stack.base < record.tip:
            # A rebase over a landing is where work gets lost, so it is the likelier.
            landed = [copy for copy in stack.copies if copy.change.history]
            yield from [(_rebase, login)] * (1 + 3 * len(landed))


def _rebase(script, login):
    record = script.record
    if stack := record.rebased(record.stacks[login], record.tip):
        record.stacks[login] = stack
        script.do(People.run, login, "rebase")
        script.say(f"{login} rebases", login)
    else:
        script.do(People.rebase_and_abort, login)
        script.say(f"{login} rebases, meets a conflict and aborts", login)


def pull(record):
    for login in AUTHORS:
        if stack := _pulled(record, record.stacks[login]):
            yield _pull, login, stack


def _pull(script, login, stack):
    script.record.stacks[login] = stack
    script.do(People.run, login, "pull")
    script.say(f"{login} pulls", login)


def _pulled(record, stack):
    """None if there is nothing to pull, a conflict, or more than one right outcome."""
    base, copies = stack.base, list(stack.copies)
    for place, copy in enumerate(copies):
        change = copy.change
        if change.pr and not (change.is_in_first_review or change.is_on_trunk):
            return None
        if not change.is_in_review or copy.is_current:
            continue
        latest, known = change.latest, change.versions[copy.version]
        ours, theirs = diff_of(known.diff, copy.diff), diff_of(known.diff, latest.diff)
        lacking = {each.change for each in latest.below} - {each.change for each in copies[:place]}
        if lacking or ours.keys() & theirs.keys():
            return None
        copies[place] = LocalCopy(change, patched(copy.diff, theirs), len(change.versions) - 1)
        base = max(base, latest.base)
    is_unsettled = any(
        copy.change.history and copy.lacks_edits and not copy.change.was_on_trunk_at(base)
        for copy in copies
    )
    if is_unsettled or tuple(copies) == stack.copies:
        return None
    return record.rebased(RecordedStack(base, tuple(copies)), base)


def give_up(record):
    for login in AUTHORS:
        stack = record.stacks[login]
        states = {copy.change.state for copy in stack.copies if copy.change.pr}
        if states & {"abandoned", "reverted"} or record.rebased(stack, record.tip) is None:
            yield _give_up, login


def _give_up(script, login):
    for copy in script.record.stacks[login].copies:
        if copy.change.author == login and copy.change.pr:
            script.close(copy.change)
    _go_to_trunk(script, login)
    script.say(f"{login} closes their PRs and drops the stack")


def close_landed(record):
    return [(_close_landed, change) for change in record.changes if change.awaits_closing]


def _close_landed(script, change):
    change.is_open = False
    script.do(People.run, change.author, "close", change.pr)
    script.say(f"{change.author} closes {change}", change)


def push_to_head(record):
    return [(_push_to_head, change) for change in record.in_first_review]


def _push_to_head(script, change):
    addition = script.addition()
    version = replace(change.latest, diff=change.latest.diff | addition, is_pushed=True)
    change.versions.append(version)
    change.co_authors.add(MAINTAINER)
    script.do(People.push_to_pull, change.pr, version.tree)
    script.say(f"{MAINTAINER} pushes to {change}: {in_words(addition)}", change)


def amend_for_author(record):
    return [(_amend_for_author, change) for change in record.changes if _can_check_out(change)]


def _amend_for_author(script, change):
    _check_out(script, MAINTAINER, change)
    top = len(change.latest.below)
    _amend(script, MAINTAINER, top)
    _submit(script, MAINTAINER, places=[top])
    change.co_authors.add(MAINTAINER)
    script.record.stacks[MAINTAINER] = RecordedStack()


def rebase_for_author(record):
    def is_plain(copy, author):
        return _can_check_out(copy.change) and copy.change.author == author and copy.is_current

    for change in record.in_first_review:
        stack = record.rebased(_stack_of(change), record.tip)
        is_behind = stack and change.latest.base < record.tip
        if is_behind and all(is_plain(copy, change.author) for copy in stack.copies):
            yield _rebase_for_author, change


def _rebase_for_author(script, change):
    _check_out(script, MAINTAINER, change)
    _rebase(script, MAINTAINER)
    _submit(script, MAINTAINER, change.author)
    script.record.stacks[MAINTAINER] = RecordedStack()
