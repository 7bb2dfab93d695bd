"""Times `runnel serve` beside FastAPI with ONNX Runtime, and beside llama.cpp's server.

All servers stay up and take turns under load, which comes from this machine.
"""

import argparse
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from huggingface_hub import snapshot_download
from peer_models import MLP_WIDTHS, write_gguf, write_mlp

HERE = Path(__file__).parent
CONNECTIONS = 32
CHATS = 8
CHAT_TOKENS = 64
TOLERANCE = 1e-4
SECONDS_TO_START = 40


def download(name: str, *patterns: str) -> Path:
    return Path(snapshot_download(name, allow_patterns=["*.json", *patterns]))


def texts(count: int, kind: str) -> list[str]:
    """From Python's manual. No server reuses a result."""
    found = {" ".join(p.split()) for page in topics.values() for p in page.split("\n\n")}
    found = {p for p in found if ". " in p}
    if kind == "sentences":
        found = {s for p in found for s in p.split(". ") if 20 < len(s) < 200}
    return random.Random(0).choices(sorted(found), k=count)


def post(url: str, body: dict[str, Any]) -> dict[str, Any]:
    headers = {"Content-Type": "application/json"}
    with urllib.request.urlopen(
        urllib.request.Request(url, json.dumps(body).encode(), headers), timeout=60
    ) as answer:
        return dict(json.load(answer))


@contextmanager
def serving(
    command: Sequence[object], route: str, body: dict[str, Any], **env: str
) -> Iterator[str]:
    """The command ends in the flag for its port. Yields the route's URL, once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}{route}"
    with subprocess.Popen(
        [*map(str, command), str(port)],
        env=os.environ | env,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as server:
        try:
            deadline = time.monotonic() + SECONDS_TO_START
            while server.poll() is None and time.monotonic() < deadline:
                with suppress(OSError):
                    post(url, body)
                    break
                time.sleep(0.2)
            else:
                sys.exit(f"no answer from {server.args!r}")
            yield url
        finally:
            server.terminate()


def runnel(args: argparse.Namespace, model: Path, *flags: str) -> list[object]:
    threads = f"--threads={args.threads}"
    return [args.runnel, "serve", f"--model=m={model}", threads, *flags, "--http-port"]


def take_turns(
    name: str, rounds: int, urls: dict[str, str], measure: Callable[[str], dict[str, float]]
) -> None:
    figures = [{system: measure(url) for system, url in urls.items()} for _ in range(rounds)]
    for key in figures[0]["runnel"]:
        medians = {s: statistics.median(each[s][key] for each in figures) for s in urls}
        ours = medians.pop("runnel")
        for peer, theirs in medians.items():
            print(f"{name} {key}: {ours:.1f} against {peer}'s {theirs:.1f}, {ours / theirs:.2f}")


def beside_fastapi(
    args: argparse.Namespace,
    name: str,
    model: Path,
    route: str,
    bodies: list[dict[str, Any]],
    **env: str,
) -> None:
    file = args.work / "bodies.jsonl"
    file.write_text("".join(json.dumps(body) + "\n" for body in bodies))

    def load(url: str, seconds: int = args.seconds) -> dict[str, float]:
        command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}", "--timeout=60"]
        printed = subprocess.check_output([*command, "-s", HERE / "bodies.lua", url, "--", file])
        figures: dict[str, float] = json.loads(printed.splitlines()[-1])
        if figures.pop("errors"):
            sys.exit(f"{url} failed requests")
        # It waits out what the server still has queued.
        post(url, bodies[0])
        return figures

    def numbers(url: str, body: dict[str, Any]) -> np.ndarray:
        answer = post(url, body)
        return np.array(answer.get("predictions") or answer["data"][0]["embedding"])

    with ExitStack() as servers:
        urls = {"runnel": servers.enter_context(serving(runnel(args, model), route, bodies[0]))}
        for app, workers in {"usual": 1, "tuned": args.threads}.items():
            peer = [sys.executable, "-m", "uvicorn", f"peer:{app}", f"--app-dir={HERE}"]
            peer += ["--no-access-log", f"--workers={workers}", "--port"]
            env["PEER_THREADS"] = str(args.threads // workers)
            urls[app] = servers.enter_context(serving(peer, route, bodies[0], **env))
            for body in bodies[:10]:
                ours, theirs = numbers(urls["runnel"], body), numbers(urls[app], body)
                np.testing.assert_allclose(ours, theirs, atol=TOLERANCE)
        for url in urls.values():
            load(url, args.seconds // 2)
        take_turns(name, args.rounds, urls, load)


def mlp(args: argparse.Namespace) -> None:
    write_mlp(path := args.work / "mlp.onnx")
    rows = np.random.default_rng(0).normal(size=(1000, 1, MLP_WIDTHS[0])).round(6).tolist()
    bodies = [{"instances": row} for row in rows]
    beside_fastapi(args, "mlp", path, "/v1/models/m:predict", bodies, PEER_MODEL=str(path))


def embeddings(args: argparse.Namespace, kind: str) -> None:
    folder = download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    exported = download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx") / "onnx/model.onnx"
    bodies = [{"model": "m", "input": text} for text in texts(2000, kind)]
    files = {"PEER_MODEL": str(exported), "PEER_TOKENIZER": str(folder / "tokenizer.json")}
    beside_fastapi(args, kind, folder, "/v1/embeddings", bodies, **files)


def chats(args: argparse.Namespace) -> None:
    folder = download("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors", "merges.txt")
    if not (packed := args.work / "smol.gguf").exists():
        write_gguf(folder, packed)
    questions = texts(CHATS * args.rounds + 1, "sentences")
    asked: dict[str, Iterator[str]] = {}

    def body(question: str, tokens: int = CHAT_TOKENS) -> dict[str, Any]:
        messages = [{"role": "user", "content": f"Explain this: {question}"}]
        settings = {"max_tokens": tokens, "temperature": 0, "ignore_eos": True}
        return {"model": "m", "messages": messages, **settings}

    def load(url: str) -> dict[str, float]:
        bodies = [body(next(asked.setdefault(url, iter(questions)))) for _ in range(CHATS)]
        start = time.perf_counter()
        with ThreadPoolExecutor(CHATS) as pool:
            usages = [each["usage"] for each in pool.map(post, [url] * CHATS, bodies)]
        seconds = time.perf_counter() - start
        return {
            "tokens/s": sum(each["completion_tokens"] for each in usages) / seconds,
            "prompt_tokens": statistics.mean(each["prompt_tokens"] for each in usages),
        }

    peer = [args.llama_server, "-m", packed, "-t", args.threads, "-np", CHATS, "-c", CHATS * 512]
    route, first = "/v1/chat/completions", body(questions[-1], 8)
    with (
        serving(runnel(args, folder, "--weights=int8"), route, first) as ours,
        serving([*peer, "--port"], route, first) as theirs,
    ):
        take_turns("chats", args.rounds, {"runnel": ours, "llama.cpp": theirs}, load)


def main() -> None:
    workloads: dict[str, Callable[[argparse.Namespace], None]] = {
        "mlp": mlp,
        "sentences": lambda args: embeddings(args, "sentences"),
        "paragraphs": lambda args: embeddings(args, "paragraphs"),
        "chats": chats,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=list(workloads), default=list(workloads))
    parser.add_argument("--runnel", default="bazel-bin/cli/runnel")
    parser.add_argument("--llama-server", default="llama-server")
    parser.add_argument("--work", type=Path, required=True, help="keeps the models")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=int, default=6, help="of each turn under wrk")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for name in args.workloads:
        workloads[name](args)


if __name__ == "__main__":
    main()
