"""Prints the best f32 matrix-product rate, in GFLOP/s, that NumPy or PyTorch reaches."""

import importlib.util

import numpy as np
from worker import time_runs

SIZE = 2048


def main() -> None:
    a, b = np.random.default_rng(0).random((2, SIZE, SIZE), np.float32)
    out = np.empty_like(a)
    times, _ = time_runs(lambda: np.matmul(a, b, out=out), 1.5)
    if importlib.util.find_spec("torch"):
        import torch

        x, y, z = map(torch.from_numpy, (a, b, out))
        times += time_runs(lambda: torch.mm(x, y, out=z).numpy(), 1.5)[0]
    print(2 * SIZE**3 / min(times) / 1e6)


if __name__ == "__main__":
    main()
