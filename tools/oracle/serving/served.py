"""Starts `runnel serve` for the checks beside this file."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import snapshot_download


@dataclass
class Server:
    pid: int
    # Each is HOST:PORT.
    grpc: str
    http: str


def text_models() -> dict[str, Path]:
    names = {
        "smol": "HuggingFaceTB/SmolLM2-135M-Instruct",
        "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    }
    files = ["*.json", "model.safetensors"]
    return {key: Path(snapshot_download(n, allow_patterns=files)) for key, n in names.items()}


@contextmanager
def serve(runnel: str, *flags: str, **models: Path) -> Iterator[Server]:
    """It fails unless the server lasts until the end, and then exits with 0 on SIGTERM."""
    command = [runnel, "serve", "--http-port=0", "--grpc-port=0", *flags]
    command += [f"--model={name}={path}" for name, path in models.items()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            printed = process.stdout.readline() + process.stdout.readline()
            yield Server(process.pid, *re.findall(r"127\.0\.0\.1:\d+", printed))
        finally:
            has_lasted = process.poll() is None
            process.terminate()
    if not has_lasted or process.returncode != 0:
        sys.exit(f"the server ended with {process.returncode}")
