"""Times an eager training step of an LSTM classifier in PyTorch and in Runnel, by turns.

Usage: TORCH_PYTHON eager_lstm.py bazel-bin/benchmarks/eager_lstm
"""

import statistics
import subprocess
import sys
import time

import torch
from torch import nn

CLASSES = 10
ROUNDS = 5
SECONDS = 0.3
# Batch, steps, features, units, and whether it is bidirectional over padded examples, as for text.
SIZES = [(32, 30, 32, 64, 0), (32, 50, 64, 128, 0), (32, 64, 128, 256, 0), (32, 50, 64, 128, 1)]


def time_torch(
    threads: int, batch: int, steps: int, features: int, units: int, is_text: int
) -> float:
    """Returns the median step in milliseconds."""
    torch.set_num_threads(threads)
    lstm = nn.LSTM(features, units, batch_first=True, bidirectional=bool(is_text))
    head = nn.Linear(units * (1 + is_text), CLASSES)
    adam = torch.optim.Adam([*lstm.parameters(), *head.parameters()], fused=True)
    # As after an embedding, the input needs a gradient too.
    x = torch.rand(batch, steps, features, requires_grad=True)
    labels = torch.arange(batch) % CLASSES
    lengths = steps - torch.arange(batch) * steps // (2 * batch)

    def step() -> float:
        start = time.perf_counter()
        adam.zero_grad()
        x.grad = None
        inputs = nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True) if is_text else x
        last = lstm(inputs)[1][0].transpose(0, 1).flatten(1)
        loss = nn.functional.cross_entropy(head(last), labels)
        torch.autograd.backward(loss)
        adam.step()
        return time.perf_counter() - start

    for _ in range(3):
        step()
    times = [step()]
    while sum(times) < SECONDS:
        times.append(step())
    return 1e3 * statistics.median(times)


def time_runnel(program: str, *numbers: int) -> float:
    command = [program, str(SECONDS), *map(str, numbers)]
    return float(subprocess.run(command, check=True, capture_output=True).stdout)


def main() -> None:
    # As Runnel does. Gradients that fade over the steps would otherwise slow PyTorch down.
    torch.set_flush_denormal(True)
    print("| Batch, steps, features, units | Threads | Runnel, ms | PyTorch, ms | Ratio |")
    for size in SIZES:
        for threads in (1, 2):
            rounds = [
                (time_runnel(sys.argv[1], threads, *size), time_torch(threads, *size))
                for _ in range(ROUNDS)
            ]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            sizes = ", ".join(map(str, size[:-1])) + ", text" * size[-1]
            print(f"| {sizes} | {threads} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.2f} |")


if __name__ == "__main__":
    main()
