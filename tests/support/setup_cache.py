"""Many scenarios start alike. Each set-up is played for real once, and copied after that.

A copy stands in only for the same steps from the same start: any change to the clone, the home
directory, the environment or the sandbox makes the steps run again. A copy differs from a fresh
run only in its timestamps, which are older. `pytest --no-copies` plays everything.
"""

import json
import os
import shutil
from copy import deepcopy
from pathlib import Path
from stat import S_ISREG

from stacktool.sandbox.forge import seed
from tests.support.faults import has_faults
from tests.support.person import Person, SkippingClock

_DIFFERENT_IN_EACH_TEST = {"HOME", "PYTEST_CURRENT_TEST"}


class SetupCache:
    def __init__(self, folder, *, copying):
        self._folder = folder
        self._copying = copying
        self._clones = {}
        self.recordings = {}

    def new_folder(self):
        return self._folder / str(len(list(self._folder.iterdir())))

    def clone(self, github, login, path, branch=None):
        """A fresh clone, on a new branch if one is named."""
        sandbox = github.sandbox
        origin = (login, branch, sandbox.clone_url, _contents(sandbox.git_dir), _surroundings())
        if origin in self._clones:
            person = Person(github, login, path)
            _copy_clone(self._clones[origin], person)
        else:
            person = Person.cloning(github, login, path)
            if branch:
                person.git("switch", "--create", branch)
            if self._copying:
                self._clones[origin] = shutil.copytree(path, self.new_folder())
        sandbox.clear_requests()  # Only a real clone would be in the log.
        if self._copying:
            person.fresh_start = FreshStart(self, person, origin)
        return person


class FreshStart:
    """A clone as it was made or as a set-up left it, to tell whether the next starts there."""

    def __init__(self, setup_cache, person, origin):
        self._cache = setup_cache
        self._person = person
        self._origin = origin
        self._contents = _contents(person.path)

    def play(self, prepare, *args):
        person, recordings = self._person, self._cache.recordings
        if _contents(person.path) != self._contents or not _is_calm(person):
            return prepare(person, *args)
        setting = _setting(person)
        key = (prepare, args, self._origin, setting, _sandbox_now(person.github))
        if key in recordings:
            result = recordings[key].copy_to(person)
        else:
            result = prepare(person, *args)
            if _is_calm(person) and _setting(person) == setting and _is_movable(person, result):
                recordings[key] = Recording(person, result, self._cache.new_folder())
        if key in recordings:  # Another set-up can go on from here.
            self._origin, self._contents = key, _contents(person.path)
        return result


class Recording:
    """A clone and the sandbox after a set-up, with all that was observed on the way."""

    def __init__(self, person, result, folder):
        sandbox = person.github.sandbox
        self._result = deepcopy(result)
        self._clone = shutil.copytree(person.path, folder / "clone", symlinks=True)
        self._git_dir = shutil.copytree(sandbox.git_dir, folder / "repository.git")
        self._hub_snapshot = _hub_snapshot(sandbox)
        self._ref_moves = list(person.github.ref_moves)
        self._log = "".join(json.dumps(line) + "\n" for line in sandbox.requests())
        self._documents, self._exchanges = sandbox.graphql_documents, sandbox.rest_exchanges

    def copy_to(self, person):
        sandbox = person.github.sandbox
        hub, traffic = sandbox._site.hub, sandbox._site.traffic
        shutil.rmtree(person.path)
        _copy_clone(self._clone, person)
        with hub.lock:
            hub.git.close()
            seed.restore(self._git_dir, sandbox.git_dir)
            hub.restore(self._hub_snapshot)
        traffic.reset()
        traffic.graphql_documents += self._documents
        traffic.rest_exchanges += self._exchanges
        (sandbox.directory / "requests.jsonl").write_text(self._log)
        person.github.ref_moves[:] = self._ref_moves
        return deepcopy(self._result)


def _copy_clone(source, person):
    shutil.copytree(source, person.path, symlinks=True, copy_function=shutil.copy)
    # To git's plumbing, a file with another inode is a changed file.
    person.git("update-index", "-q", "--refresh")


def _is_calm(person):
    """Nothing is waiting to strike or to watch, since a copy would pass it by."""
    github, clock = person.github, person.clock
    return (
        type(clock) is SkippingClock
        and not clock.slept
        and github.sandbox.on_ref_update == github.note_ref_move
        and not has_faults(github.sandbox)
        and _hub_snapshot(github.sandbox) is not None
    )


def _is_movable(person, result):
    """Whether nothing names this test's directory."""
    place = str(person.path.parent)
    files = _contents(person.path)
    return place not in repr(result) and not any(place.encode() in data for *_, data in files)


def _hub_snapshot(sandbox):
    with sandbox._site.hub.transaction():
        return sandbox._site.hub.snapshot()


def _sandbox_now(github):
    memory = _hub_snapshot(github.sandbox)
    for record in (memory.state.repository, *memory.state.activity):
        record.created_at = 0
    observed = (github.sandbox.requests(), github.ref_moves)
    return repr(memory), repr(observed), _contents(github.sandbox.git_dir)


def _setting(person):
    """What a set-up depends on, but a copy does not carry."""
    manifest = (person.github.sandbox.directory / "sandbox.json").read_text()
    return tuple(vars(person)), frozenset(person.env.items()), manifest, _surroundings()


def _surroundings():
    variables = (item for item in os.environ.items() if item[0] not in _DIFFERENT_IN_EACH_TEST)
    return frozenset(variables), _contents(Path.home())


def _contents(folder):
    """Each file's name, mode and bytes."""
    files = (f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names)
    return frozenset(_describe(file, str(folder)) for file in files)


def _describe(file, folder):
    mode = os.lstat(file).st_mode
    return file.removeprefix(folder), mode, Path(file).read_bytes() if S_ISREG(mode) else b""
