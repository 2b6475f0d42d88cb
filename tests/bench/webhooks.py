"""A burst of deliveries at a real server whose workers are busy against the sandbox."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import urlsplit

from stacktool.sandbox import Sandbox
from tests.support.bot import Bot
from tests.support.bot_server import Server, signed
from tests.support.github import GitHubWebsite, open_session
from tests.support.person import Person

PULLS = 10


def send_all(url, deliveries, connections):
    """Each connection sends its next as soon as it has an answer. Returns (guid, status, ms)."""

    def send(share):
        answers = []
        with closing(HTTPConnection(urlsplit(url).netloc, timeout=10)) as connection:
            for headers, body in share:
                started = time.perf_counter()
                try:
                    connection.request("POST", "/webhook", body, headers)
                    response = connection.getresponse()
                    response.read()
                    status = response.status
                except OSError:
                    connection.close()
                    status = None
                milliseconds = 1000 * (time.perf_counter() - started)
                answers.append((headers["X-GitHub-Delivery"], status, milliseconds))
        return answers

    shares = [deliveries[first::connections] for first in range(connections)]
    with ThreadPoolExecutor(connections) as pool:
        return [answer for answers in pool.map(send, shares) for answer in answers]


def megabytes(server):
    command = ["ps", "-o", "rss=", "-p", str(server.process.pid)]
    return int(subprocess.run(command, capture_output=True, check=True).stdout) / 1024


def real_events(github, bot):
    """A command, a review and a check on each PR, as GitHub would tell of them."""
    github.sandbox.take_events()
    for number in range(1, PULLS + 1):
        bot.comment(number, "@stackbot status")
        github.review(number, "COMMENT")
        github.set_status(number, "lint", "success")
    return github.sandbox.take_events()


def measure(github, server, folder, options):
    bot = Bot(github, folder)
    print("burst    lost   p50 ms   p99 ms   max ms   per second   RSS MB: after it, once idle")
    # In a process of its own, or the sandbox's work would count as the server's.
    with ProcessPoolExecutor(1, get_context("spawn")) as sender:
        sender.submit(send_all, server.url, [], 1).result()
        for burst in range(1, options.bursts + 1):
            events = real_events(github, bot)
            chosen = [events[n % len(events)] for n in range(options.deliveries)]
            deliveries = [(signed(each.body, each.event), each.body) for each in chosen]
            started = time.perf_counter()
            answers = sender.submit(send_all, server.url, deliveries, options.connections).result()
            rate, at_peak = len(answers) / (time.perf_counter() - started), megabytes(server)
            server.finish_work()
            stored = {guid for (guid,) in server.rows("SELECT guid FROM deliveries")}
            lost = sum(status != 202 or guid not in stored for guid, status, _ in answers)
            times = [milliseconds for *_, milliseconds in answers]
            cuts = statistics.quantiles(times, n=100)
            print(
                f"{burst:5} {lost:7} {cuts[49]:8.1f} {cuts[98]:8.1f} {max(times):8.1f} {rate:12.0f}"
                f" {at_peak:18.1f} {megabytes(server):10.1f}",
                flush=True,
            )
            assert not lost
    replies = sum(len(bot.replies(number)) for number in range(1, PULLS + 1))
    print(f"{replies} replies to {PULLS * options.bursts} commands", end="; ")
    print(f"{len(server.logged('job done'))} jobs done; errors: {json.dumps(server.troubles())}")
    assert replies == PULLS * options.bursts and not server.troubles()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deliveries", type=int, default=2000, help="in each burst")
    parser.add_argument("--connections", type=int, default=16)
    parser.add_argument("--bursts", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Sandbox(Path(name, "sandbox")) as sandbox:
        folder = Path(name)
        os.environ |= {"HOME": name, "GIT_CONFIG_NOSYSTEM": "1", "NO_PROXY": "*", "no_proxy": "*"}
        with GitHubWebsite(sandbox, open_session(sandbox)) as github:
            alice = Person.cloning(github, "alice", folder / "alice")
            alice.stack(*(f"Change{number}" for number in range(PULLS)))
            alice.run("submit")
            sandbox.record_events(app=True)
            server = Server(sandbox, folder, as_app=True).start()
            try:
                server.finish_work()
                print(f"{options.deliveries} deliveries a burst, {options.connections} connections")
                print(f"RSS at the start: {megabytes(server):.1f} MB")
                measure(github, server, folder, options)
            finally:
                server.kill()


if __name__ == "__main__":
    main()
