"""Times `runnel tokenize` beside the `tokenizers` library, on one thread.

The text is Python's manual, each paragraph once. Each round starts both with empty caches.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from pydoc_data import topics

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODELS = [
    "google-bert/bert-base-uncased",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
]


def one_round(runnel: str, path: str, texts: Path) -> tuple[float, float]:
    """Runnel's seconds and the library's."""
    command = [runnel, "tokenize", path, "--texts", str(texts), "--threads", "1", "--json"]
    ours = json.loads(subprocess.check_output(command))
    peer, batch = Tokenizer.from_file(path), json.loads(texts.read_text())
    peer.no_padding()
    peer.no_truncation()
    start = time.perf_counter()
    theirs = peer.encode_batch_fast(batch)
    seconds = time.perf_counter() - start
    if ours["ids"] != [encoding.ids for encoding in theirs]:
        raise SystemExit(f"the ids differ for {path}")
    return ours["encode_ms"] / 1000, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runnel", help="the command's path")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    paragraphs = sorted(set("\n\n".join(topics.topics.values()).split("\n\n")))
    megabytes = len("".join(paragraphs).encode()) / 1e6
    print(f"{megabytes:.2f} MB; the median MB/s of Runnel and of the library, and their ratio")
    with tempfile.TemporaryDirectory() as folder:
        texts = Path(folder) / "paragraphs.json"
        texts.write_text(json.dumps(paragraphs))
        for model in args.models:
            path = hf_hub_download(model, "tokenizer.json")
            rounds = [one_round(args.runnel, path, texts) for _ in range(args.rounds)]
            ours, theirs = (
                megabytes / statistics.median(each) for each in zip(*rounds, strict=True)
            )
            print(f"{model:40} {ours:6.1f} {theirs:6.1f} {ours / theirs:6.1f}")


if __name__ == "__main__":
    main()
