"""Starts Runnel and the peers as separate processes, and keeps the cache of exported models."""

import ast
import hashlib
import json
import os
import select
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import workloads as wl

HERE = Path(__file__).resolve().parent


class Failure(Exception):
    """One system could not run one workload, or gave a wrong answer."""


@dataclass(frozen=True)
class Peer:
    name: str
    package: str
    script: str
    mode: str
    source: str  # The package whose export it runs.
    suites: tuple[str, ...]
    bf16_suites: tuple[str, ...]


_BOTH, _INFER, _TRAIN = ("infer", "train"), ("infer",), ("train",)
PEERS = {
    p.name: p
    for p in [
        Peer("tf", "tensorflow", "tf_worker.py", "onednn", "tensorflow", _BOTH, _BOTH),
        Peer("tf-eigen", "tensorflow", "tf_worker.py", "eigen", "tensorflow", _TRAIN, ()),
        Peer("tf-xla", "tensorflow", "tf_worker.py", "xla", "tensorflow", _BOTH, _TRAIN),
        Peer("tf-frozen", "tensorflow", "tf_worker.py", "frozen", "tensorflow", _INFER, _INFER),
        Peer("torch", "torch", "torch_worker.py", "eager", "torch", _BOTH, _BOTH),
        Peer("torch-compile", "torch", "torch_worker.py", "compile", "torch", _BOTH, _BOTH),
        Peer("onnxruntime", "onnxruntime", "onnx_worker.py", "default", "torch", _INFER, ()),
        Peer("openvino", "openvino", "openvino_worker.py", "default", "torch", _INFER, _INFER),
    ]
}

_EXPORTERS = {  # The script, then the other files that decide what it writes.
    "tensorflow": ("tf_export.py", "tf_models.py", "workloads.py", "weights.py"),
    "torch": ("torch_export.py", "torch_models.py", "workloads.py"),
}

# By default glibc returns large blocks to the system, and every step faults them in again.
_KEEP_FREED_MEMORY = f"glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={2**34}"


@dataclass(frozen=True)
class Setup:
    pythons: dict[str, str]  # By package.
    versions: dict[str, str]  # Of the packages that are installed.
    work: Path  # Kept between runs.
    scratch: Path  # This run's own.
    threads: int
    precision: str
    timeout: float


def run(command: list[object], timeout: float) -> str:
    words = list(map(str, command))
    try:
        done = subprocess.run(
            words, capture_output=True, text=True, errors="replace", timeout=timeout, check=False
        )
    except subprocess.TimeoutExpired as error:
        raise Failure(f"no answer in {timeout:g} s") from error
    except OSError as error:
        raise Failure(str(error)) from error
    if done.returncode:
        raise Failure(f"exit status {done.returncode}: {_last_line(done.stderr)}")
    return done.stdout


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][:300]


def installed_version(python: str, package: str) -> str | None:
    if package == "openvino":
        code = f"import sys; sys.path.append({str(HERE)!r}); import openvino_worker as w"
        code += "; print(w.library_path().name.partition('.so.')[2])"
    else:
        code = "import importlib.metadata as m"
        code += f"; print(m.version(m.packages_distributions()[{package!r}][0]))"
    try:
        return run([python, "-c", code], 60).strip()
    except Failure:
        return None


def exported(setup: Setup, source: str, model: str) -> Path:
    """The folder of an inference model, exported again only if its code or framework changed."""
    files = _EXPORTERS[source]
    code = "".join(ast.unparse(ast.parse((HERE / name).read_text())) for name in files)
    stamp = f"{setup.versions[source]} {hashlib.sha256(code.encode()).hexdigest()}"
    folder = setup.work / source / model
    stamp_file = folder / "stamp"
    if not stamp_file.exists() or stamp_file.read_text() != stamp:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        run([setup.pythons[source], HERE / files[0], model, folder], setup.timeout)
        stamp_file.write_text(stamp)
    return folder


class Runner(Protocol):
    """One system on one workload."""

    precision: str

    def start(self) -> tuple[np.ndarray, float]:
        """Returns the output or the two checked losses, and the ms from process start to them."""

    def time_round(self, seconds: float) -> dict[str, float]:
        """Returns median_ms, peak_rss_mb and, for training, last_loss."""

    def close(self) -> None: ...


class PeerRunner:
    """A worker process that stays up, idle, between its rounds."""

    def __init__(self, setup: Setup, peer: Peer, workload: wl.Workload) -> None:
        self.setup, self.peer, self.workload = setup, peer, workload
        lowered = setup.precision == "bf16" and workload.suite in peer.bf16_suites
        self.precision = "bf16" if lowered else "f32"
        self.log = setup.work / "logs" / f"{workload.name.replace('/', '_')}_{peer.name}.txt"
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> tuple[np.ndarray, float]:
        setup, peer, workload = self.setup, self.peer, self.workload
        first = setup.scratch / "first_result.npy"
        command: list[str | Path] = [setup.pythons[peer.package], HERE / peer.script, peer.mode]
        command += [workload.name, first]
        command += ["--threads", str(setup.threads), "--precision", self.precision]
        environment = os.environ | {
            "GLIBC_TUNABLES": _KEEP_FREED_MEMORY,
            # Unset, TensorFlow turns oneDNN on for some CPUs only.
            "TF_ENABLE_ONEDNN_OPTS": "0" if peer.mode in ("eigen", "xla") else "1",
        }
        if workload.suite == "infer":
            command += ["--folder", exported(setup, peer.source, workload.model)]
            environment["TF_USE_LEGACY_KERAS"] = "1"  # Spares TensorFlow the import of Keras 3.
        self.log.parent.mkdir(exist_ok=True)
        begin, pipe = time.perf_counter(), subprocess.PIPE
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, bufsize=0, stdin=pipe, stdout=pipe, stderr=log, env=environment
            )
        self._reply()
        cold_ms = (time.perf_counter() - begin) * 1e3
        self._reply()
        return np.load(first), cold_ms

    def time_round(self, seconds: float) -> dict[str, float]:
        assert self.process and self.process.stdin
        try:
            self.process.stdin.write(f"{seconds}\n".encode())
        except BrokenPipeError as error:
            raise Failure(f"the process ended (logs/{self.log.name})") from error
        return self._reply()

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def _reply(self) -> dict[str, float]:
        assert self.process and self.process.stdout
        if not select.select([self.process.stdout], [], [], self.setup.timeout)[0]:
            raise Failure(f"no answer in {self.setup.timeout:g} s")
        if not (line := self.process.stdout.readline()):
            reason = _last_line(self.log.read_text(errors="replace"))
            raise Failure(f"exit status {self.process.wait()}: {reason} (logs/{self.log.name})")
        return dict(json.loads(line))


class RunnelRunner:
    """Drives `runnel bench` and `train`, with a new process for each round."""

    def __init__(self, setup: Setup, binary: Path, workload: wl.Workload) -> None:
        self.setup, self.binary, self.workload = setup, binary, workload
        self.precision = setup.precision
        self.flags: list[object] = ["--threads", setup.threads, "--precision", setup.precision]

    def start(self) -> tuple[np.ndarray, float]:
        return self._first_losses() if self.workload.suite == "train" else self._first_output()

    def time_round(self, seconds: float) -> dict[str, float]:
        loss = ["last_loss"] if self.workload.suite == "train" else []
        return self._timed(seconds, "median_ms", "peak_rss_mb", *loss)

    def close(self) -> None:
        pass

    def _first_losses(self) -> tuple[np.ndarray, float]:
        begin = time.perf_counter()
        reply = self._timed(0, "steps", "first_loss", "last_loss")
        cold_ms = (time.perf_counter() - begin) * 1e3
        if reply["steps"] != wl.CHECKED_STEPS:
            raise Failure(f"--seconds 0 took {reply['steps']:g} steps, not {wl.CHECKED_STEPS}")
        return np.array([reply["first_loss"], reply["last_loss"]]), cold_ms

    def _first_output(self) -> tuple[np.ndarray, float]:
        files = self.setup.scratch / "runnel"
        shutil.rmtree(files, ignore_errors=True)
        files.mkdir()
        model = exported(self.setup, "tensorflow", self.workload.model) / "saved_model"
        self.flags.insert(0, model)
        for name, array in wl.inputs(self.workload).items():
            np.save(files / f"{name}.npy", array)
            self.flags += ["--input", f"{name}={files / name}.npy"]
        begin = time.perf_counter()
        run([self.binary, "run", *self.flags, "--out", files], self.setup.timeout)
        cold_ms = (time.perf_counter() - begin) * 1e3
        try:
            return np.load(files / "y.npy"), cold_ms
        except (OSError, ValueError, EOFError) as error:
            raise Failure(f"unreadable output: {error}") from error

    def _timed(self, seconds: float, *keys: str) -> dict[str, float]:
        training = self.workload.suite == "train"
        action = ["--workload", self.workload.model] if training else ["bench"]
        command = [self.binary, *action, *self.flags, "--seconds", seconds, "--json"]
        text = run(command, self.setup.timeout)
        try:
            reply = json.loads(text)
            return {key: float(reply[key]) for key in keys}
        except (ValueError, KeyError, TypeError) as error:
            raise Failure(f"the reply is not the JSON that was expected: {text[:200]!r}") from error
