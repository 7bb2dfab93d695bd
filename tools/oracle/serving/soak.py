"""Overloads `runnel serve` while versions change and clients drop, and checks every answer.

It measures each model's capacity while all are busy, and then offers twice that.
"""

import argparse
import asyncio
import itertools
import json
import random
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from served import Server, serve, text_models

WIDTH = 1024
LAYERS = 6
DROPPED_SHARE = 0.1
SECONDS_OF_VERSION = 10
# The last third's memory over the second third's. The first fills the caches.
MOST_GROWTH = 1.05


def write_version(folder: Path, number: int) -> None:
    """It multiplies by its number. Every third is half written for a while; every fifth stays."""
    names = ["x", *(f"h{i}" for i in range(LAYERS)), "y"]
    first = np.tile(np.eye(4, dtype="f"), WIDTH // 4)
    matrices = [first, *[np.eye(WIDTH, dtype="f")] * (LAYERS - 1), np.eye(WIDTH, 4, dtype="f")]
    matrices[0] = first * number
    weights = [numpy_helper.from_array(m, f"w{i}") for i, m in enumerate(matrices)]
    nodes = [
        helper.make_node("MatMul", [names[i], f"w{i}"], [names[i + 1]]) for i in range(LAYERS + 1)
    ]
    x, y = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, ["rows", 4]) for n in "xy")
    graph = helper.make_graph(nodes, "scaler", [x], [y], weights)
    whole = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    data = whole.SerializeToString()
    (folder / str(number)).mkdir()
    with (folder / str(number) / "model.onnx").open("wb", buffering=0) as file:
        file.write(data[: len(data) // 2])
        if number % 3 == 0:
            time.sleep(4)
        if number % 5 != 0:
            file.write(data[len(data) // 2 :])
    shutil.rmtree(folder / str(number - 3), ignore_errors=True)


# A request's body, and whether an answer to it is right.
Case = tuple[dict[str, Any], Callable[[Any], bool]]


@dataclass
class Workload:
    route: str
    draw: Callable[[], Case]
    counts: Counter[str] = field(default_factory=Counter)
    refusal_seconds: list[float] = field(default_factory=list)
    versions: set[str] = field(default_factory=set)


async def post(server: Server, route: str, body: dict[str, Any]) -> tuple[int, Any]:
    reader, writer = await asyncio.open_connection(*server.http.split(":"))
    try:
        text = json.dumps(body)
        writer.write(f"POST {route} HTTP/1.0\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode())
        head, answer = (await reader.read()).split(b"\r\n\r\n", 1)
        return int(head.split()[1]), json.loads(answer)
    finally:
        writer.close()


async def ask(server: Server, workload: Workload, patience: float | None = None) -> None:
    body, is_right = workload.draw()
    start = time.monotonic()
    try:
        status, answer = await asyncio.wait_for(post(server, workload.route, body), patience)
    except TimeoutError:
        workload.counts["dropped"] += 1
        return
    if status == 503 and "queue is full" in str(answer):
        workload.counts["refused"] += 1
        workload.refusal_seconds.append(time.monotonic() - start)
    elif status == 200 and is_right(answer):
        workload.counts["right"] += 1
        workload.versions.add(answer.get("model_version", "1"))
    else:
        workload.counts["wrong"] += 1
        print(f"wrong: {status} {str(answer)[:400]}", flush=True)


def draw_rows() -> Case:
    rows = random.randint(1, 8)
    x = [random.randint(-1000, 1000) for _ in range(4 * rows)]
    body = {"inputs": [{"name": "x", "datatype": "FP32", "shape": [rows, 4], "data": x}]}
    return body, lambda a: a["outputs"][0]["data"] == [v * int(a["model_version"]) for v in x]


async def workloads_of(server: Server) -> dict[str, Workload]:
    """The text models must answer as they do when idle."""

    async def embedding(words: int) -> Case:
        body = {"model": "minilm", "input": " ".join(f"river {i}" for i in range(words))}
        alone = (await post(server, "/v1/embeddings", body))[1]["data"][0]["embedding"]
        return body, lambda a: np.allclose(a["data"][0]["embedding"], alone, rtol=0, atol=1e-5)

    async def chat(topic: str) -> Case:
        messages = [{"role": "user", "content": f"Tell me about {topic}."}]
        body = {"model": "smol", "messages": messages, "temperature": 0, "max_tokens": len(topic)}
        alone = (await post(server, "/v1/chat/completions", body))[1]["choices"]
        return body, lambda answer: answer["choices"] == alone

    texts = [await embedding(words) for words in range(1, 30)]
    chats = [await chat(topic) for topic in ["tea", "rivers", "the moon", "prime numbers"]]
    return {
        "scaler": Workload("/v2/models/scaler/infer", draw_rows),
        "minilm": Workload("/v1/embeddings", lambda: random.choice(texts)),
        "smol": Workload("/v1/chat/completions", lambda: random.choice(chats)),
    }


async def capacity_of(server: Server, workload: Workload, seconds: float = 20) -> float:
    start = time.monotonic()

    async def client() -> None:
        while time.monotonic() < start + seconds:
            await ask(server, workload)

    await asyncio.gather(*(client() for _ in range(16)))
    return workload.counts.pop("right") / (time.monotonic() - start)


async def offer(server: Server, workload: Workload, rate: float, end: float) -> None:
    async with asyncio.TaskGroup() as group:
        due = time.monotonic()
        while (due := due + random.expovariate(rate)) < end:
            await asyncio.sleep(due - time.monotonic())
            leaves = random.random() < DROPPED_SHARE
            group.create_task(ask(server, workload, random.random() ** 3 if leaves else None))


async def soak(server: Server, folder: Path, seconds: float) -> bool:
    workloads = await workloads_of(server)
    rates = await asyncio.gather(*(capacity_of(server, each) for each in workloads.values()))
    end = time.monotonic() + seconds
    megabytes = []

    async def change_versions() -> None:
        for number in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(2)):
            pause = asyncio.sleep(SECONDS_OF_VERSION)
            await asyncio.gather(asyncio.to_thread(write_version, folder, number), pause)
            status = Path(f"/proc/{server.pid}/status").read_text()
            megabytes.append(int(re.findall(r"RssAnon:\s*(\d+)", status)[0]) // 1024)

    offers = [offer(server, w, 2 * r, end) for w, r in zip(workloads.values(), rates, strict=True)]
    await asyncio.gather(change_versions(), *offers)
    for (name, each), rate in zip(workloads.items(), rates, strict=True):
        print(f"{name}: capacity {rate:.1f}/s, {dict(each.counts)}, {len(each.versions)} versions")
        if each.refusal_seconds:
            print(f"  a refusal took {1000 * statistics.median(each.refusal_seconds):.1f} ms")
    thirds = [float(np.median(part)) for part in np.array_split(megabytes, 3)]
    print(f"memory in MB: {megabytes}; the medians of its thirds: {thirds}")
    return (
        all(each.counts["right"] and not each.counts["wrong"] for each in workloads.values())
        and len(workloads["scaler"].versions) > len(megabytes) / 2
        and thirds[2] <= MOST_GROWTH * thirds[1]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runnel", default="bazel-bin/cli/runnel")
    parser.add_argument("--seconds", type=float, default=600)
    args = parser.parse_args()
    random.seed(0)
    with tempfile.TemporaryDirectory() as name:
        write_version(folder := Path(name), 1)
        flags = ["--weights=int8", "--max-queue=32", "--max-batch=16"]
        with serve(args.runnel, *flags, scaler=folder, **text_models()) as server:
            has_passed = asyncio.run(soak(server, folder, args.seconds))
    print("PASSED" if has_passed else "FAILED")
    sys.exit(not has_passed)


if __name__ == "__main__":
    main()
