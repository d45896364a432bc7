"""How long a data set without splits takes to read, and whether its near-identical frames stay together.

Draws trays of dark parts; one image in 20 repeats the one before with other noise, exposure and a shift.

    python benchmarks/datasets.py [--images 10000] [--parts 10]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from microdet.datasets.reading import read_dataset
from microdet.images import encode_image

SIZE_WH = (640, 480)
PART_WH = np.array([24, 12])
REPEAT_EVERY = 20


def write_set(folder: Path, images: int, parts: int) -> None:
    random = np.random.default_rng(0)
    noise = random.integers(-6, 7, (SIZE_WH[1] + 100, SIZE_WH[0]), np.int16)
    (folder / "classes.txt").write_text("resistor")
    for number in range(images):
        if number % REPEAT_EVERY != 1:
            corners = random.integers(20, np.subtract(SIZE_WH, 50), (parts, 2))
        shifted = corners + random.integers(-6, 7, 2)
        grey = noise[random.integers(100) :][: SIZE_WH[1]] + int(random.integers(150, 220))
        for left, top in shifted:
            grey[top : top + PART_WH[1], left : left + PART_WH[0]] //= 4
        (folder / f"{number}.jpg").write_bytes(encode_image(np.dstack([grey.astype(np.uint8)] * 3), ".jpg"))
        rows = np.hstack([shifted + PART_WH / 2, np.tile(PART_WH, (parts, 1))]) / np.tile(SIZE_WH, 2)
        np.savetxt(folder / f"{number}.txt", rows, "0 %.5f %.5f %.5f %.5f")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--parts", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_set(Path(folder), options.images, options.parts)
        for title in ("first read", "second read"):
            wall_s, cpu_s = time.perf_counter(), time.process_time()
            dataset = read_dataset(folder)
            print(
                f"{title}: {time.perf_counter() - wall_s:.1f} s, {time.process_time() - cpu_s:.1f} s of CPU"
            )
    placed = {int(sample.path.stem): split for split, samples in dataset.splits.items() for sample in samples}
    together = [placed[number] == placed[number - 1] for number in range(1, options.images, REPEAT_EVERY)]
    print("splits:", {split: len(samples) for split, samples in dataset.splits.items()})
    print(f"repeats in the split of their original: {sum(together)} of {len(together)}")


if __name__ == "__main__":
    main()
