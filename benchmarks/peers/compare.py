#!/usr/bin/env python3
"""Times Runnel side by side with its peers. README.md describes the workloads and the method."""

import argparse
import dataclasses
import fnmatch
import json
import math
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import report
import systems
from report import RUNNEL, Cell
from systems import PEERS, Failure, Runner, Setup
from workloads import CHECKED_STEPS, WORKLOADS, Workload

# Relative to the largest expected value; the losses are those of the first and last checked step.
OUTPUT_TOLERANCE = {"f32": 2e-4, "bf16x3": 2e-4, "bf16": 0.1}
LOSS_TOLERANCES = {"f32": (1e-4, 2e-3), "bf16x3": (1e-4, 2e-3), "bf16": (0.01, 0.05)}
SETTLE_SECONDS = 0.25  # Lets the last system's threads stop spinning.
# Each of these lets oneDNN compute f32 matmuls in a lower precision.
PRECISION_OVERRIDES = (
    "ONEDNN_DEFAULT_FPMATH_MODE",
    "DNNL_DEFAULT_FPMATH_MODE",
    "TF_SET_ONEDNN_FPMATH_MODE",
)


def parse_arguments() -> argparse.Namespace:
    def names(text: str) -> list[str]:
        return [name for name in text.split(",") if name]

    def program(text: str) -> Path:
        if not (os.path.isfile(text) and os.access(text, os.X_OK)):
            raise argparse.ArgumentTypeError(f"{text} is not an executable file")
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    add, env = parser.add_argument, os.environ.get
    add("--runnel", type=program, metavar="BIN", help="//cli:runnel, for inference")
    add("--train-bin", type=program, metavar="BIN", help="//benchmarks:train, for training")
    add("--suite", choices=["infer", "train"], help="default: both")
    add("--workloads", type=names, default=["*"], help="models or patterns: bert,train/mlp,*/b1")
    add("--peers", type=names, default=list(PEERS), help=f"default: {','.join(PEERS)}")
    add("--precision", choices=list(OUTPUT_TOLERANCE), default="f32")
    add("--threads", type=int, default=2)
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=1, help="per system and round")
    add("--require-mean", type=float, metavar="X", help="fail if a suite's mean ratio is below X")
    add("--require-worst", type=float, metavar="Y", help="fail if any ratio is below Y")
    add("--timeout", type=float, default=600, help="seconds for any one export, start or round")
    add("--work", type=Path, default=Path.home() / ".cache" / "runnel-bench", help="cache folder")
    add("--json", type=Path, metavar="FILE", help="also write every measurement here")
    add("--tf-python", default=env("RUNNEL_TF_PYTHON", sys.executable))
    add("--peers-python", default=env("RUNNEL_PEERS_PYTHON", sys.executable))
    add("--openvino-python", default=env("RUNNEL_OPENVINO_PYTHON"), help="default: --peers-python")
    args = parser.parse_args()

    def matches(workload: Workload, pattern: str) -> bool:
        return pattern == workload.model or fnmatch.fnmatch(workload.name, pattern)

    candidates = [w for w in WORKLOADS.values() if args.suite in (None, w.suite)]
    if unknown := [p for p in args.workloads if not any(matches(w, p) for w in candidates)]:
        parser.error(f"no workload {unknown[0]} among {', '.join(w.name for w in candidates)}")
    if unknown := [p for p in args.peers if p not in PEERS]:
        parser.error(f"no peer {unknown[0]} among {', '.join(PEERS)}")
    if args.rounds < 1 or not 1 <= args.threads <= len(os.sched_getaffinity(0)):
        parser.error("--rounds must be positive, and --threads between 1 and the number of CPUs")
    args.workloads = [w for w in candidates if any(matches(w, p) for p in args.workloads)]
    args.gated = args.require_mean is not None or args.require_worst is not None
    if not any(w.scored or not args.gated for w in args.workloads):
        parser.error("no workload to measure")
    return args


def prepare(args: argparse.Namespace, scratch: Path) -> Setup:
    """Finds the frameworks, and confines this process and its children to the same CPUs."""
    work = args.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[name] = str(args.threads)
    for name in PRECISION_OVERRIDES:
        os.environ.pop(name, None)
    os.environ.update(
        CUDA_VISIBLE_DEVICES="",
        KERAS_BACKEND="tensorflow",
        TF_CPP_MIN_LOG_LEVEL="2",
        TORCHINDUCTOR_CACHE_DIR=str(work / "inductor"),
        TORCHINDUCTOR_COMPILE_THREADS="1",  # No pool of compiler processes left running.
    )
    pythons = {
        "tensorflow": args.tf_python,
        "torch": args.peers_python,
        "onnxruntime": args.peers_python,
        "openvino": args.openvino_python or args.peers_python,
    }
    versions = {p: v for p in pythons if (v := systems.installed_version(pythons[p], p))}
    return Setup(pythons, versions, work, scratch, args.threads, args.precision, args.timeout)


def verify_output(found: np.ndarray, expected: np.ndarray, precision: str) -> list[float]:
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        wanted = f"{expected.dtype} {expected.shape}"
        raise Failure(f"wrong output: {found.dtype} {found.shape}, expected {wanted}")
    error = float(np.abs(found - expected).max() / np.abs(expected).max())
    if not error <= (tolerance := OUTPUT_TOLERANCE[precision]):
        raise Failure(f"wrong output: relative error {error:.2g}, allowed {tolerance:g}")
    return [error]


def verify_losses(found: np.ndarray, workload: Workload, precision: str) -> list[float]:
    errors = np.abs(found / workload.losses - 1)
    if not all(errors <= LOSS_TOLERANCES[precision]):
        raise Failure(
            f"wrong loss: {found[0]:.6f} at step 1 and {found[1]:.6f} at step {CHECKED_STEPS},"
            f" expected {workload.losses[0]:.6f} and {workload.losses[1]:.6f}"
        )
    return [float(error) for error in errors]


def start(setup: Setup, workload: Workload, name: str, runner: Runner, cell: Cell) -> None:
    """Starts one system and checks its first result."""
    source = "tensorflow" if name == RUNNEL else PEERS[name].source
    needed = [] if name == RUNNEL else [PEERS[name].package]
    for package in needed + [source] * (workload.suite == "infer"):
        if package not in setup.versions:
            raise Failure(f"{package} is not installed")
    first, cell.cold_start_ms = runner.start()
    if workload.suite == "train":
        cell.errors = verify_losses(first, workload, cell.precision)
    else:
        expected = systems.exported(setup, source, workload.model) / f"y_b{workload.batch}.npy"
        cell.errors = verify_output(first, np.load(expected), cell.precision)


def time_round(workload: Workload, runner: Runner, cell: Cell, seconds: float) -> None:
    time.sleep(SETTLE_SECONDS)
    result = runner.time_round(seconds)
    if not 0 < result["median_ms"] < math.inf:
        raise Failure(f"impossible time: {result['median_ms']} ms")
    if workload.suite == "train" and not 0 <= result["last_loss"] < 0.99 * workload.losses[0]:
        raise Failure(f"wrong loss: {result['last_loss']:.6f} after a timed round")
    cell.rounds_ms.append(result["median_ms"])
    cell.peak_rss_mb = max(cell.peak_rss_mb, result["peak_rss_mb"])


def measure(setup: Setup, workload: Workload, args: argparse.Namespace) -> report.Row:
    runners: dict[str, Runner] = {}
    if binary := args.runnel if workload.suite == "infer" else args.train_bin:
        runners[RUNNEL] = systems.RunnelRunner(setup, binary, workload)
    for name in args.peers:
        if workload.suite in PEERS[name].suites:
            runners[name] = systems.PeerRunner(setup, PEERS[name], workload)
    row = {name: Cell(runner.precision) for name, runner in runners.items()}

    @contextmanager
    def turn(name: str) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            row[name].failure = str(failure)
            runners[name].close()

    with ExitStack() as cleanup:
        for name, runner in runners.items():
            cleanup.callback(runner.close)
            with turn(name):
                start(setup, workload, name, runner, row[name])
        for index in range(args.rounds):
            order = [name for name in runners if not row[name].failure]
            for name in reversed(order) if index % 2 else order:
                with turn(name):
                    time_round(workload, runners[name], row[name], args.seconds)
    return row


def fma_peak(setup: Setup) -> int | None:
    """The CPUs' peak rate in GFLOP/s, or None if it cannot be measured, as without g++."""
    try:
        command = [sys.executable, systems.HERE / "fma_peak.py"]
        return round(float(systems.run(command, setup.timeout)))
    except Failure:
        return None


def write_json(path: Path, header: dict[str, object], results: report.Results) -> None:
    def described(cell: Cell) -> dict[str, object]:
        return {"median_ms": cell.median_ms, **dataclasses.asdict(cell)}

    rows = {
        name: {
            "flops": WORKLOADS[name].flops,
            "parameters": WORKLOADS[name].parameters,
            **report.speed_ups(row),
            "systems": {system: described(cell) for system, cell in row.items()},
        }
        for name, row in results.items()
    }
    summaries = [dataclasses.asdict(summary) for summary in report.summaries(results)]
    document = {**header, "workloads": rows, "summaries": summaries}
    path.write_text(json.dumps(document, indent=1) + "\n")


def complaints(args: argparse.Namespace, results: report.Results) -> Iterator[str]:
    """The reasons for exit status 1."""
    if failed := [name for name, row in results.items() if RUNNEL in row and row[RUNNEL].failure]:
        yield f"Runnel failed on {', '.join(failed)}"
    for s in report.summaries(results):
        if args.require_mean is not None and not s.mean >= args.require_mean:
            yield f"{s.suite}: the mean ratio is {s.mean:.4f}, below {args.require_mean:g}"
        if args.require_worst is not None and not s.worst >= args.require_worst:
            yield f"{s.worst_workload}: the ratio is {s.worst:.4f}, below {args.require_worst:g}"
        if args.gated and s.missing_peers:  # The missing one might have been the fastest.
            yield f"{s.suite}: no result from {', '.join(s.missing_peers)}; see --peers"


def main() -> int:
    args = parse_arguments()
    results: report.Results = {}
    with tempfile.TemporaryDirectory(prefix="runnel-bench-") as scratch:
        setup = prepare(args, Path(scratch))
        peak = fma_peak(setup)
        header = {key: getattr(args, key) for key in ("threads", "precision", "rounds", "seconds")}
        header |= {"fma_peak_gflops": peak, **setup.versions}
        for workload in args.workloads:
            begin = time.perf_counter()
            results[workload.name] = measure(setup, workload, args)
            # A shared machine may run at half its rate for a while, so keep the best reading.
            peak = max(peak or 0, fma_peak(setup) or 0) or None
            header["fma_peak_gflops"] = peak
            print(f"{workload.name}: done in {time.perf_counter() - begin:.0f} s", file=sys.stderr)
            if args.json:  # After each workload, so that an interrupted run keeps what it measured.
                write_json(args.json, header, results)

    print(", ".join(f"{key} {value}" for key, value in header.items()), end="\n\n")
    print(report.markdown(results, args.precision, peak), end="\n\n", flush=True)
    problems = list(complaints(args, results))
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    for summary in report.summaries(results):
        print(summary)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
