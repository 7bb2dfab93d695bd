"""Writes arrays with the text that NumPy prints for each, for core/framework's tests."""

import argparse
import base64
import pathlib
from collections.abc import Iterator
from typing import Any

import numpy as np

SHAPES = [(), (), (1,), (3,), (7,), (40,), (2, 3), (2, 17), (2, 1, 2, 2), (0, 2)]
LARGE_SHAPES = [(1001,), (40, 30), (2, 90, 7)]
SPECIAL = [0.0, -0.0, np.nan, np.inf, -np.inf, 1e-4, 1e3, 1e6, 1e8, 1e16, 0.1, 1e-100]


def patterns(random: np.random.Generator) -> Iterator[Any]:
    """A few numbers each, which an array repeats."""
    for dtype in (np.float32, np.float64, np.float16):
        for _ in range(120):
            values = random.normal(size=random.integers(1, 6)) * 10.0 ** random.integers(-6, 9)
            if random.random() < 0.6:
                values = np.round(random.normal(size=values.size) * 30, random.integers(0, 4))
            if random.random() < 0.4:
                values[0] = random.choice(SPECIAL)
            with np.errstate(over="ignore"):
                yield values.astype(dtype)
    for integer in (np.int8, np.uint8, np.int32, np.int64, np.uint64):
        for _ in range(8):
            limits = np.iinfo(integer)
            values = random.integers(limits.min, limits.max, 5, integer)
            yield values >> random.integers(0, limits.bits, 5, integer)
    for _ in range(10):
        yield random.random(2) < 0.7
    for part, whole in ((np.float32, np.complex64), (np.float64, np.complex128)):
        for _ in range(30):
            values = random.normal(size=2 * random.integers(1, 4)) * 10.0 ** random.integers(-5, 9)
            if random.random() < 0.7:
                values = np.round(random.normal(size=values.size) * 30, random.integers(0, 3))
            if random.random() < 0.5:
                values[random.integers(2)] = random.choice(SPECIAL)
            yield values.astype(part).view(whole)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=pathlib.Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    random = np.random.default_rng(args.seed)
    records = []
    for pattern in patterns(random):
        shapes = LARGE_SHAPES if random.random() < 0.06 else SHAPES
        array = np.resize(pattern, shapes[random.integers(len(shapes))])
        sizes = " ".join(map(str, array.shape))
        data = base64.b64encode(pattern.tobytes()).decode()
        records.append(f"{array.dtype};{sizes};{data}\n{array[()]!s}\n#\n")
    args.file.write_text("".join(records))


if __name__ == "__main__":
    main()
