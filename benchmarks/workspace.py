"""What a workspace's requests cost as it grows, and what an upload costs, through a running service.

python -m benchmarks.workspace [--repeats 20] [--model NAME]
"""

import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

import cv2
import psutil
import typer

from microdet.images import decode_image, encode_image
from microdet.workspace.folder import Workspace
from tests.server.launch import Service, serving
from tests.workspace.beads import beads, origin

SCENES = 20


def fill(root: Path, size: int) -> None:
    """Every other one is reviewed. Most rows are copies without a file, as adding each would take an hour."""
    captures = Workspace(root, create=True).captures
    for seed in range(SCENES):
        rgb, labels = beads(seed)
        number = captures.add(rgb, origin(certainty=seed / SCENES), labels).id
        captures.label(number, labels, reviewed=seed % 2 == 1)
    with closing(sqlite3.connect(root / "workspace.sqlite")) as db, db:
        db.row_factory = sqlite3.Row
        for table in ("captures", "details"):
            rows = [dict(row) for row in db.execute(f"SELECT * FROM {table}")]
            db.executemany(
                f"INSERT INTO {table} VALUES ({', '.join(f':{column}' for column in rows[0])})",
                (rows[n % SCENES] | {"id": n + 1, "file": n, "scene": n} for n in range(SCENES, size)),
            )


def measure(service: Service, repeats: int, name: str, work: Callable[[], object]) -> None:
    work()
    process, waits_s = psutil.Process(service.process.pid), []
    before_s = sum(process.cpu_times()[:2])
    for _ in range(repeats):
        asked = time.monotonic()
        work()
        waits_s.append(time.monotonic() - asked)
    cpu_s = (sum(process.cpu_times()[:2]) - before_s) / repeats
    print(f"{name}: {median(waits_s) * 1000:.1f} ms; {cpu_s * 1000:.1f} ms of the service's CPU")


def workspace_requests(folder: Path, size: int, repeats: int, model: str) -> None:
    fill(folder / "workspace", size)
    for seed in range(1000, 1500):  # New scenes, which are the dearest to add.
        (folder / f"{seed}.png").write_bytes(encode_image(beads(seed)[0]))
    arguments = "--camera", folder, "--model", model, "--workspace", folder / "workspace"
    with serving(*arguments, capture={"automatic": False}) as service:
        drafts, body = count(1, 2), {"labels": [label.model_dump() for label in beads(0)[1]]}
        for name, work in {
            "GET /v1/captures": partial(service.request, "GET", "/v1/captures"),
            "GET /v1/workspace": partial(service.request, "GET", "/v1/workspace"),
            "saving labels": lambda: service.request("PUT", f"/v1/captures/{next(drafts)}/labels", body),
            "POST /v1/captures": partial(service.request, "POST", "/v1/captures"),
        }.items():
            measure(service, repeats, f"{size} captures, {name}", work)


def main(repeats: int = 20, model: str = "compact") -> None:
    for size in (1000, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            workspace_requests(Path(folder), size, repeats, model)
    with serving("--camera", "sim", "--model", model) as service:
        rgb = decode_image(service.request("GET", "/v1/frame"), "frame")
        time.sleep(3)  # Until the live loop rests.
        for size_wh in ((640, 480), (2048, 1536)):
            png = encode_image(cv2.resize(rgb[:960], size_wh))
            measure(service, repeats, "POST /v1/detect, {}x{}".format(*size_wh), partial(service.detect, png))


if __name__ == "__main__":
    typer.run(main)
