"""Fixtures for tests that meet the sandbox without stacktool's client."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from stacktool.sandbox import Sandbox
from tests.sandbox.actors import Actor, plant_branches


@pytest.fixture(scope="session")
def shared_box(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Sandbox]:
    with Sandbox(tmp_path_factory.mktemp("box")) as box:
        yield box


@pytest.fixture
def box(shared_box: Sandbox) -> Iterator[Sandbox]:
    shared_box.reset()
    yield shared_box
    assert shared_box.errors == []


@pytest.fixture
def act_as(box: Sandbox, tmp_path: Path) -> Iterator[Callable[[str], Actor]]:
    actors: list[Actor] = []

    def make(login: str) -> Actor:
        actors.append(Actor(box, login, tmp_path))
        return actors[-1]

    yield make
    for actor in actors:
        actor.session.close()


@pytest.fixture
def author(act_as: Callable[[str], Actor]) -> Actor:
    return act_as("alice")


@pytest.fixture
def reviewer(act_as: Callable[[str], Actor]) -> Actor:
    return act_as("bob")


@pytest.fixture
def admin(act_as: Callable[[str], Actor]) -> Actor:
    return act_as("carol")


@pytest.fixture
def reader(act_as: Callable[[str], Actor]) -> Actor:
    return act_as("mallory")


@pytest.fixture
def tips(box: Sandbox) -> dict[str, str]:
    return plant_branches(box)


@pytest.fixture
def pull(author: Actor, tips: dict[str, str]) -> dict:
    """Pull request 1, from `one` into `base`."""
    return author.open_pull()
