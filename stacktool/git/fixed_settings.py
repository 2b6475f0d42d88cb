"""The settings that we fix for each git command, because the user's would change its result.

They are not fixed for every command, since `git config` must list the user's own, and hooks and
filters must see them.
"""

from collections.abc import Mapping, Sequence

# git converts a message before `--grep` or `--format` sees it.
_MESSAGES = {"i18n.logOutputEncoding": "UTF-8"}
# Each of these can make text count as binary.
_ATTRIBUTES = {"core.attributesFile": "/dev/null", "attr.tree": "", "core.bigFileThreshold": "512m"}
_PATCHES = {
    "core.quotePath": "true",
    "diff.algorithm": "myers",
    "diff.indentHeuristic": "true",
    "diff.suppressBlankEmpty": "false",
    "diff.orderFile": "/dev/null",
}
# Else git picks commits as `pull.twohead` says, even if that is "ours". Of that setting the first
# value wins, so it takes an option.
PICK_STRATEGY = "--strategy=ort"
_PICKS = {
    "merge.default": "text",
    "merge.renames": "true",
    "merge.renameLimit": "30000",
    "merge.directoryRenames": "conflict",
    "merge.renormalize": "false",
}
_PINNED = {
    "rev-list": _MESSAGES | _ATTRIBUTES,
    "log": _MESSAGES | _ATTRIBUTES,
    "diff": _ATTRIBUTES | _PATCHES,
    "diff-tree": _MESSAGES | _ATTRIBUTES | _PATCHES,
    # Under diff3, git does not narrow conflicts down.
    "merge-file": {"merge.conflictStyle": "merge"},
    "cherry-pick": _PICKS,
    "rebase": _MESSAGES | _PICKS,
}


def command_of(args: Sequence[str]) -> str:
    words = iter(args)
    for word in words:
        if word in ("-c", "-C"):
            next(words)
        elif not word.startswith("-"):
            return word
    return args[0]


def with_pinned_settings(env: Mapping[str, str], args: Sequence[str]) -> Mapping[str, str]:
    pinned = _PINNED.get(command_of(args))
    return with_settings(env, pinned) if pinned else env


def with_settings(env: Mapping[str, str], settings: Mapping[str, str]) -> dict[str, str]:
    """These beat every file, and `git -c` beats these."""
    first = int(env.get("GIT_CONFIG_COUNT") or 0)
    extended = {**env, "GIT_CONFIG_COUNT": str(first + len(settings))}
    for place, (key, value) in enumerate(settings.items(), first):
        extended |= {f"GIT_CONFIG_KEY_{place}": key, f"GIT_CONFIG_VALUE_{place}": value}
    return extended
