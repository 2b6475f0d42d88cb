"""What the server tells Prometheus. No label takes its value from a request."""

from collections.abc import Iterator
from itertools import product

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from stacktool.bot.server.schema import DeliveryState, Queue
from stacktool.bot.server.store import DeliveryStore, StoreError

_PREFIX = "stacktool_bot"


class Metrics:
    """The series that /metrics serves."""

    def __init__(self, store: DeliveryStore) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_Backlog(store))
        self.deliveries = Counter(
            f"{_PREFIX}_deliveries", "Deliveries, by answer.", ["outcome"], registry=registry
        )
        self.answer_seconds = Histogram(
            f"{_PREFIX}_answer_seconds", "Time to answer a delivery.", registry=registry
        )
        self.attempts = Counter(
            f"{_PREFIX}_attempts", "Attempts at jobs.", ["queue", "outcome"], registry=registry
        )
        self.attempt_seconds = Histogram(
            f"{_PREFIX}_attempt_seconds",
            "Time that an attempt took.",
            ["queue"],
            buckets=(0.25, 1, 2.5, 5, 10, 30, 60, 300, 1800),
            registry=registry,
        )
        self.last_catch_up = Gauge(
            f"{_PREFIX}_last_catch_up_timestamp_seconds",
            "When a catch-up was last queued for every repository.",
            registry=registry,
        )


class _Backlog(Collector):
    def __init__(self, store: DeliveryStore) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            backlog = self._store.backlog()
        except StoreError:
            return  # The other figures are wanted most now.
        labels = ["queue", "state"]
        jobs = GaugeMetricFamily(f"{_PREFIX}_jobs", "Jobs that are not done.", labels=labels)
        ages = GaugeMetricFamily(
            f"{_PREFIX}_oldest_job_seconds", "The oldest's age.", labels=labels
        )
        for place in product(Queue, DeliveryState):
            count, age = backlog.get(place, (0, 0))
            jobs.add_metric(place, count)
            ages.add_metric(place, age)
        yield from (jobs, ages)
