"""Times the steps of `runnel finetune` beside those of PyTorch with PEFT, both in float32.

Each is a fresh process. They start from one adapter, of rank 16 on every linear layer, and each
step takes the same batch, so their losses must agree. The first step is left out of the time. The
chats are of almost one length, which spares the peer its padding.
"""

import argparse
import json
import math
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics
from typing import TYPE_CHECKING, Any

from huggingface_hub import snapshot_download

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

LEARNING_RATE = 2e-4
TOLERANCE = 1e-3


def chats_of(
    tokenizer: "PreTrainedTokenizerBase", args: argparse.Namespace
) -> list[list[dict[str, str]]]:
    """From Python's manual. An answer is twice as long as its question."""
    manual = " ".join(" ".join(page.split()) for _, page in sorted(topics.items()))
    ids = tokenizer(manual[: 20 * args.chats * args.tokens], verbose=False)["input_ids"]
    chats = []
    for first in range(0, args.chats * args.tokens, args.tokens):
        middle = first + args.tokens // 3
        turns = {"user": ids[first:middle], "assistant": ids[middle : first + args.tokens]}
        chats.append([{"role": r, "content": tokenizer.decode(t)} for r, t in turns.items()])
    return chats


def batch_of(
    tokenizer: "PreTrainedTokenizerBase", chats: list[list[dict[str, str]]]
) -> dict[str, Any]:
    batch = tokenizer.apply_chat_template(
        chats, padding=True, return_tensors="pt", return_dict=True
    )
    labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    for row, chat in zip(labels, chats, strict=True):
        prompt = tokenizer.apply_chat_template(
            chat[:1], add_generation_prompt=True, return_dict=False
        )
        row[: len(prompt)] = -100
    return {**batch, "labels": labels}


def be_the_peer(args: argparse.Namespace) -> None:
    import peft
    import torch
    import transformers

    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model, padding_side="right")
    chats = chats_of(tokenizer, args)
    lines = [json.dumps({"messages": chat}) + "\n" for chat in chats]
    (args.peer / "chats.jsonl").write_text("".join(lines))
    size = args.peer_batch or len(chats)
    parts = [batch_of(tokenizer, chats[i : i + size]) for i in range(0, len(chats), size)]
    scored = sum(int((part["labels"] != -100).sum()) for part in parts)
    tokens = sum(int(part["attention_mask"].sum()) for part in parts)

    config = peft.LoraConfig("CAUSAL_LM", r=16, lora_alpha=32, target_modules="all-linear")
    base = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    model = peft.get_peft_model(base, config).train()
    model.save_pretrained(args.peer / "initial", save_embedding_layers=False)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    adam = torch.optim.Adam(weights, fused=True)
    warm_up = args.steps // 20
    losses, step_ms = [], []
    for step in range(args.steps):
        start = time.perf_counter()
        share = min((step + 1) / max(warm_up, 1), (args.steps - step) / (args.steps - warm_up), 1)
        # Runnel's Adam adds epsilon before the bias correction.
        epsilon = 1e-8 / math.sqrt(1 - 0.999 ** (step + 1))
        adam.param_groups[0].update(lr=LEARNING_RATE * share, eps=epsilon)
        total = 0.0
        for part in parts:
            loss = model(**part, num_items_in_batch=scored, use_cache=False).loss
            loss.backward()
            total += loss.item()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        adam.step()
        adam.zero_grad()
        losses.append(total)
        step_ms.append(1000 * (time.perf_counter() - start))
    peak_kb = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    figures = {"losses": losses, "step_ms": step_ms, "peak_rss_mb": peak_kb / 1024}
    print(json.dumps(figures | {"tokens": tokens, "scored": scored}))


def compare(args: argparse.Namespace, work: Path) -> int:
    folder = args.model
    if not Path(folder).is_dir():
        files = ["*.json", "*.jinja", "model*.safetensors"]
        folder = snapshot_download(folder, allow_patterns=files, ignore_patterns=["onnx/*"])
    peer = [sys.executable, __file__, *sys.argv[1:], f"--model={folder}", f"--peer={work}"]
    runnel = [args.runnel, "finetune", folder, f"--data={work}/chats.jsonl", f"--out={work}/out"]
    runnel += [f"--adapter={work}/initial", f"--batch-size={args.chats}", f"--epochs={args.steps}"]
    runnel += [f"--learning-rate={LEARNING_RATE}", f"--threads={args.threads}", "--json"]
    theirs, ours = (json.loads(subprocess.check_output(command)) for command in (peer, runnel))
    print(f"a step has {theirs['tokens']} tokens, of which {theirs['scored']} are scored")
    for name, figures in {"runnel": ours, "peft": theirs}.items():
        figures["ms"] = statistics.median(figures["step_ms"][1:])
        losses = " ".join(f"{loss:.5f}" for loss in figures["losses"])
        print(f"{name}: step {figures['ms']:.0f} ms, ", end="")
        print(f"peak {figures['peak_rss_mb']:.0f} MB, losses {losses}")
    error = max(abs(a - b) for a, b in zip(ours["losses"], theirs["losses"], strict=True))
    ratio, memory = theirs["ms"] / ours["ms"], ours["peak_rss_mb"] / theirs["peak_rss_mb"]
    print(f"summary ratio={ratio:.2f} memory={memory:.2f} error={error:.1e}")
    return int(not error < TOLERANCE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runnel", default="bazel-bin/cli/runnel")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--chats", type=int, default=8, help="in a step")
    parser.add_argument("--tokens", type=int, default=96, help="of a chat, without its template")
    parser.add_argument("--steps", type=int, default=6, help="at least 2")
    parser.add_argument("--peer-batch", type=int, help="has the peer add up smaller batches")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        be_the_peer(args)
        return 0
    with tempfile.TemporaryDirectory() as work:
        return compare(args, Path(work))


if __name__ == "__main__":
    sys.exit(main())
