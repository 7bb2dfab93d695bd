"""The part that all peer processes share: their command line and the timing loop.

A worker writes one JSON line after its first result and one after warming up. Then it answers
each line of standard input, a number of seconds, with one timed round.
"""

import argparse
import ctypes
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from workloads import CHECKED_STEPS, WORKLOADS, Workload

Step = Callable[[], np.ndarray]  # One inference or training step; returns the output or the loss.

WARM_UP_SECONDS = 0.5


@dataclass(frozen=True)
class Job:
    mode: str
    workload: Workload
    folder: Path  # Holds the exported model; inference only.
    threads: int
    bf16: bool


def time_runs(step: Step, seconds: float) -> tuple[list[float], np.ndarray]:
    """Calls `step` until `seconds` have passed. Returns each call's ms and the last result."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while True:
        start = time.perf_counter()
        result = step()
        end = time.perf_counter()
        times.append((end - start) * 1e3)
        if end >= deadline:
            return times, result


def peak_rss_mb() -> float:
    """Not from getrusage, whose figure starts at that of the parent process."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def main(build: Callable[[Job], Step]) -> None:
    parser = argparse.ArgumentParser(description="Started by compare.py.")
    parser.add_argument("mode")
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("first_result", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--precision", default="f32")
    parser.add_argument("--folder", type=Path)
    args = parser.parse_args()
    job = Job(
        args.mode, WORKLOADS[args.workload], args.folder, args.threads, args.precision == "bf16"
    )

    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Whatever the libraries print must not mix with the replies.

    def reply(**fields: float) -> None:
        replies.write(json.dumps(fields) + "\n")

    step = build(job)
    training = job.workload.suite == "train"
    if training:
        losses = [float(step()) for _ in range(CHECKED_STEPS)]
        first = np.array([losses[0], losses[-1]])
    else:
        first = step()
    reply()
    np.save(args.first_result, first)
    ctypes.CDLL(None).malloc_trim(0)  # All peers are loaded at once: drop start-up's garbage.
    time_runs(step, WARM_UP_SECONDS)
    reply()
    for line in sys.stdin:
        times, last = time_runs(step, float(line))
        loss = {"last_loss": float(last)} if training else {}
        reply(median_ms=statistics.median(times), peak_rss_mb=peak_rss_mb(), **loss)
