"""The steps that add to the trunk. Each public function is a kind, as in `review_steps`."""

from tests.support.team.people import People
from tests.support.team.record import MAINTAINER, SETTINGS, settings_for
from tests.support.team.trees import SHARED_FILES, applies_whole, in_words, inverse


def land(route, by_bot, record):
    for change in filter(record.can_land, record.changes):
        changes = [*change.unlanded_below, change]
        if applies_whole(record.trunk[-1], *(each.latest.diff for each in changes)):
            # Most of the time something is left on top of what lands.
            yield from [(_land, changes, route, by_bot)] * (1 if changes[1:] else 4)


def _land(script, changes, route, by_bot):
    _set_route(script, route)
    top, login = changes[-1], script.random.choice([changes[-1].author, MAINTAINER])
    imports = [(change.pr, change.title, script.record.add_landing(change)) for change in changes]
    for change in changes:
        change.is_open = False
    if by_bot:
        script.do(People.tell_bot, top.pr, "land")
        if route == "external":  # This importer leaves the closing to the bot.
            script.do(People.answer_hand_off, imports)
    elif route == "external":
        script.do(People.hand_off_and_wait, login, imports)
    else:
        script.do(People.run, login, "land", top.pr)
    names = ", ".join(map(str, changes))
    script.say(f"{'the bot' if by_bot else login} lands {names} by {route}", top)


def _set_route(script, route):
    was, settings = script.record.trunk[-1][SETTINGS], settings_for(route)
    if was != settings:
        tree = script.record.add_to_trunk({SETTINGS: (was, settings)})
        script.do(People.push_to_trunk, f"Land by {route}", tree)


def _at_bottom(record):
    return [change for change in record.in_first_review if not change.unlanded_below]


def _close_or_not(script, *changes):
    if script.chance(0.5):
        return "and leaves it at that"
    for change in changes:
        script.close(change)
    return f"and closes {' and '.join(f'#{change.pr}' for change in changes)}"


def apply_by_hand(record):
    for change in _at_bottom(record):
        if applies_whole(record.trunk[-1], change.latest.diff):
            yield _apply_by_hand, change


def squash(record):
    for lower in _at_bottom(record):
        for upper in record.in_first_review:
            diffs = lower.latest.diff, upper.latest.diff
            if upper.unlanded_below != [lower] or not applies_whole(record.trunk[-1], *diffs):
                continue
            if diffs[0].keys().isdisjoint(diffs[1]):
                yield _apply_by_hand, lower, upper
            elif _are_always_together(record, lower, upper):
                yield from [(_apply_by_hand, lower, upper)] * 3


def _are_always_together(record, lower, upper):
    """A squash that overwrites some of `lower` has its diff only when seen along with `upper`."""
    holders = [stack for stack in record.stacks.values() if stack.copy_of(lower)]
    return lower.author == upper.author and all(stack.copy_of(upper) for stack in holders)


def _apply_by_hand(script, *changes):
    title, names = script.new("Patch"), " and ".join(map(str, changes))
    script.do(People.push_to_trunk, title, script.record.add_landing(*changes))
    ending = _close_or_not(script, *changes)
    script.say(f"{MAINTAINER} applies {names} by hand as {title}, {ending}", *changes)


def import_older_version(record):
    for change in _at_bottom(record):
        # Otherwise the newer version would be in nobody's stack, for a rebase to keep.
        if record.stacks[change.author].copy_of(change).lacks_edits:
            continue
        for index, version in enumerate(change.versions):
            if version.diff != change.latest.diff and applies_whole(record.trunk[-1], version.diff):
                yield _import, change, index


def _import(script, change, index):
    tree = script.record.add_landing(change, version=index)
    script.do(People.import_pull, change.pr, change.title, tree)
    ending = _close_or_not(script, change)
    script.say(f"an importer lands v{index + 1} of {change}, {ending}", change)


def rename(record):
    return [(_rename, each) for each in record.in_first_review if each.core.file in SHARED_FILES]


def _rename(script, change):
    diff = script.renaming(script.record.trunk[-1], change.core.file)
    script.do(People.push_to_trunk, "Rename a file", script.record.add_to_trunk(diff))
    script.say(f"on the trunk, {in_words(diff)}", change, change.author)


def mention_in_title(record):
    return [(_mention_in_title, change) for change in record.in_first_review]


def _mention_in_title(script, change):
    title, diff = f"{script.new('Unrelated')} (#{change.pr})", script.addition()
    script.do(People.push_to_trunk, title, script.record.add_to_trunk(diff))
    script.say(f"{MAINTAINER} pushes {title}: {in_words(diff)}", change, change.author)


def revert(record):
    for change in record.changes:
        if change.is_on_trunk and not change.is_squashed and _is_plain_to_revert(record, change):
            yield _revert, change


def _copies_of(record, change):
    return [copy for stack in record.stacks.values() if (copy := stack.copy_of(change))]


def _is_plain_to_revert(record, change):
    """No rule says what a rebase does with a copy that is older than a reverted version."""
    diff = inverse(change.landed_diff)
    removed = {old for old, new in diff.values() if not new}
    pending = [copy.diff for stack in record.stacks.values() for copy in stack.copies]
    pending += [each.latest.diff for each in record.changes if each.is_in_review]
    is_removed_twice = any(old in removed and not new for d in pending for old, new in d.values())
    is_outdated = any(
        copy.version < change.landed_version
        and change.versions[copy.version].diff != change.landed_diff
        for copy in _copies_of(record, change)
    )
    return applies_whole(record.trunk[-1], diff) and not is_removed_twice and not is_outdated


def _revert(script, change):
    """A PR that is still open stays so, and is then in review again."""
    record, way = script.record, script.random.choice(["stacktool", "the bot", "git"])
    has_remainder = any(copy.is_remainder for copy in _copies_of(record, change))
    if change.has_changed_since_landing or has_remainder:
        script.close(change)
    if way == "git":
        script.do(People.revert_with_git, change.history[-1])
    else:
        _set_route(script, route := script.random.choice(["push", "merge"]))
        if route == "merge":
            record.next_pull()
        if way == "the bot":
            script.do(People.tell_bot, change.pr, "revert -m Broken")
        else:
            script.do(People.run, MAINTAINER, "revert", change.pr, "-m", "Broken", "--land")
    record.add_to_trunk(inverse(change.landed_diff))
    change.history.append(record.tip)
    script.say(f"{MAINTAINER} reverts {change} with {way}", change)


def reland(record):
    for change in record.changes:
        if change.state == "reverted" and applies_whole(record.trunk[-1], change.landed_diff):
            yield _reland, change


def _reland(script, change):
    _set_route(script, script.random.choice(["push", "merge"]))
    number, way = script.record.next_pull(), script.random.choice(["stacktool", "the bot"])
    if way == "the bot":
        script.do(People.tell_bot, change.pr, "reland")
    else:
        script.do(People.go_to_trunk, MAINTAINER)
        script.do(People.run, MAINTAINER, "reland", change.pr)
        script.do(People.submit, MAINTAINER, [number])
    script.do(People.approve, number)
    script.do(People.run, MAINTAINER, "land", number)
    script.record.add_landing(change, version=change.landed_version)
    script.say(f"{MAINTAINER} relands {change} with {way}, as #{number}", change)
