"""On a terminal of 80 columns, no line runs over, however long or wide a title is."""

from contextlib import closing

import click
import pytest
from rich.cells import cell_len

from stacktool.bot.events import Event
from stacktool.bot.server.schema import Queue
from stacktool.bot.server.store import DeliveryStore
from tests.support.ci import lane, set_lanes
from tests.support.person import SkippingClock

TITLES = [
    "Subtract the row maximum in softmax so that large logits no longer overflow in half precision",
    "Mask 行の最大値を引いてから指数を取ることで、大きなロジットでもあふれないようにする",
]


def run_and_measure(person, *args):
    person.env = {**person.env, "COLUMNS": "80", "CLICOLOR_FORCE": "1"}
    outcome = person.run(*args)
    lines = click.unstyle(outcome.out + outcome.err).splitlines()
    assert lines
    assert [line for line in lines if cell_len(line) > 80] == [], args
    return " ".join(" ".join(lines).split())


@pytest.mark.long
def test_a_stacks_whole_life_fits(alice, bob, github):
    alice.git("config", "stacktool.ciMounts", "/data/models")  # in place of the tests' long path
    for title in TITLES:
        alice.commit(title)

    assert TITLES[0] in run_and_measure(alice, "submit", "--dry-run", "--reviewer", "bob")
    run_and_measure(alice, "submit", "--reviewer", "bob")
    for args in (["status"], ["list"], ["config"], ["doctor", "--local"]):
        run_and_measure(alice, *args)
    for args in (["inbox"], ["diff", 2], ["log", 1], ["review", 2, "--stack", "--approve"]):
        run_and_measure(bob, *args)
    run_and_measure(alice, "land")
    run_and_measure(alice, "rebase")
    run_and_measure(alice, "revert", 1, "--list-hunks")
    run_and_measure(alice, "revert", 2, "-m", "It is slow")
    for args in (["show", 1], ["show", 2], ["revisions"]):
        run_and_measure(alice, *args)


def test_what_prune_lists_fits(alice, github):
    alice.commit(TITLES[0])
    alice.submit()
    github.edit(1, state="closed")

    assert "#1 closed Subtract the row" in run_and_measure(alice, "prune", "--dry-run")


def test_the_reason_for_disabling_a_lane_fits(alice):
    set_lanes(alice, lane("cuda"))
    words = ("ci", "disable", "cuda", "--reason", TITLES[0], "--until", "2999-01-01")

    assert TITLES[0] in run_and_measure(alice, *words)


def test_the_bots_queue_fits(alice, tmp_path):
    with closing(DeliveryStore(tmp_path, SkippingClock())) as store:
        store.add(Queue.WORK, Event("acme/kernels", comments=(12,), heads=(12, 13)), "a delivery")
        store.set_aside(store.take(Queue.WORK, ()), 1, TITLES[0])

    shown = run_and_measure(alice, "bot", "queue", "--data", tmp_path)

    assert f"after 1 failure: {TITLES[0]}" in shown
