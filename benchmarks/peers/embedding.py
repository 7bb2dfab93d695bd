"""Times `runnel embed` beside sentence-transformers, from texts to vectors.

Each system is a fresh process in each round, and they take turns. Loading is timed apart. The peer
first warms up; Runnel's time includes packing its weights and planning for each shape.
"""

import argparse
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from huggingface_hub import snapshot_download

TOLERANCE = 1e-4


def paragraphs(count: int) -> list[str]:
    """From Python's manual. It has fewer, so they repeat; neither system reuses a result."""
    manual = sorted({p for page in topics.values() for p in page.split("\n\n") if ". " in p})
    return random.Random(0).choices(manual, k=count)


def be_the_peer(args: argparse.Namespace) -> None:
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(args.threads)
    texts = json.loads(args.peer.with_name("texts.json").read_text())
    start = time.perf_counter()
    model = SentenceTransformer(args.model, device="cpu")
    load_ms = 1000 * (time.perf_counter() - start)
    model.encode(texts[:8])
    start = time.perf_counter()
    vectors = model.encode(texts, batch_size=args.batch_size)
    embed_ms = 1000 * (time.perf_counter() - start)
    np.save(args.peer, vectors)
    peak_kb = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    print(json.dumps({"load_ms": load_ms, "embed_ms": embed_ms, "peak_rss_mb": peak_kb / 1024}))


def compare(args: argparse.Namespace, work: Path) -> int:
    folder = args.model
    if not Path(folder).is_dir():
        files = ["*.json", "model*.safetensors"]
        folder = snapshot_download(folder, allow_patterns=files, ignore_patterns=["onnx/*"])
    texts, ours, theirs = work / "texts.json", work / "runnel.npy", work / "peer.npy"
    texts.write_text(json.dumps(paragraphs(args.paragraphs)))
    peer = [sys.executable, __file__, "--model", folder, "--batch-size", str(args.batch_size)]
    commands = {
        "runnel": [args.runnel, "embed", folder, f"--texts={texts}", f"--out={ours}", "--json"],
        "sentence-transformers": [*peer, f"--peer={theirs}"],
    }
    rounds = [
        {
            name: json.loads(subprocess.check_output([*command, f"--threads={args.threads}"]))
            for name, command in commands.items()
        }
        for _ in range(args.rounds)
    ]
    medians = {
        name: {key: statistics.median(r[name][key] for r in rounds) for key in rounds[0][name]}
        for name in commands
    }
    for name, m in medians.items():
        print(f"{name}: load {m['load_ms']:.0f} ms, embed {m['embed_ms']:.0f} ms, ", end="")
        print(f"peak {m['peak_rss_mb']:.0f} MB")
    error = np.abs(np.load(ours) - np.load(theirs)).max()
    ratio = medians["sentence-transformers"]["embed_ms"] / medians["runnel"]["embed_ms"]
    print(f"summary ratio={ratio:.2f} error={error:.1e}")
    return int(not error < TOLERANCE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runnel", default="bazel-bin/cli/runnel")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--paragraphs", type=int, default=2000)
    parser.add_argument("--batch-size", type=int, default=32, help="the peer's; 32 is its default")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        be_the_peer(args)
        return 0
    with tempfile.TemporaryDirectory() as work:
        return compare(args, Path(work))


if __name__ == "__main__":
    sys.exit(main())
