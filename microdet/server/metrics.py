"""Prometheus metrics."""

from collections.abc import Iterator
from contextlib import AbstractContextManager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from microdet.cameras.supervisor import Supervisor

_BUCKETS_S = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10)


class Metrics(Collector):
    def __init__(self, camera: Supervisor) -> None:
        self._camera = camera
        self.registry = registry = CollectorRegistry()
        self._stages = Histogram(
            "microdet_stage_seconds", "Time of each stage", ["stage"], buckets=_BUCKETS_S, registry=registry
        )
        self.latency = Histogram(
            "microdet_latency_seconds", "From exposure to result", buckets=_BUCKETS_S, registry=registry
        )
        self.frames = Counter("microdet_frames", "Frames read", registry=registry)
        self.results = Counter("microdet_results", "Live results", ["status"], registry=registry)
        self.parts = Gauge("microdet_parts", "Parts in the latest result", registry=registry)
        self.stream_clients = Gauge("microdet_stream_clients", "Open streams", registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)

    def timer(self, stage: str) -> AbstractContextManager:
        return self._stages.labels(stage).time()

    def collect(self) -> Iterator[Metric]:
        camera = self._camera
        yield GaugeMetricFamily("microdet_camera_connected", "1 or 0", camera.error is None)
        yield CounterMetricFamily("microdet_camera_reconnections", "After a loss", camera.reconnections)
        yield CounterMetricFamily("microdet_frames_dropped", "Passed over for a newer one", camera.dropped)
        yield CounterMetricFamily("microdet_frames_incomplete", "Left out as damaged", camera.incomplete)
