"""Times `runnel generate` beside llama.cpp: a prompt of 512 tokens, and then decoding from none.

Each system is a fresh process in each round, and they take turns. llama-bench first warms up, and
chooses no token. Runnel's times include planning for the prompt, tokenizing and choosing tokens.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from huggingface_hub import snapshot_download
from safetensors import safe_open
from safetensors.torch import save_file

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The layers of Llama 3.2 1B.
BILLION = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16}
BILLION |= {"num_attention_heads": 32, "num_key_value_heads": 8}
PEER_FORMATS = {"int8": "Q8_0", "int4": "Q4_0"}
BITS = {"int8": 8.5, "int4": 4.5}
PROMPT_TOKENS = 512
MEGABYTE = 2**20


def shapes_of(config: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    """For a Llama whose head is its embedding."""
    width, inner = config["hidden_size"], config["intermediate_size"]
    keys = width // config["num_attention_heads"] * config["num_key_value_heads"]
    layer: dict[str, tuple[int, ...]] = {
        "input_layernorm": (width,),
        "post_attention_layernorm": (width,),
        "mlp.down_proj": (width, inner),
    }
    layer |= {f"mlp.{name}_proj": (inner, width) for name in ["gate", "up"]}
    layer |= {f"self_attn.{name}_proj": (width if name in "qo" else keys, width) for name in "qkvo"}
    shapes = {"embed_tokens": (config["vocab_size"], width), "norm": (width,)}
    for i in range(config["num_hidden_layers"]):
        shapes |= {f"layers.{i}.{name}": shape for name, shape in layer.items()}
    return {f"model.{name}.weight": shape for name, shape in shapes.items()}


def write_billion(small: Path, folder: Path) -> None:
    folder.mkdir()
    shutil.copyfile(small / "tokenizer.json", folder / "tokenizer.json")
    config = json.loads((small / "config.json").read_text()) | BILLION
    (folder / "config.json").write_text(json.dumps(config))
    torch.manual_seed(0)
    noise = (torch.randn(1_000_003) * 0.02).bfloat16().repeat(102)
    weights = {
        name: noise[i : i + int(np.prod(shape))].view(shape) + (len(shape) == 1)
        for i, (name, shape) in enumerate(shapes_of(config).items())
    }
    save_file(weights, folder / "model.safetensors")


def write_gguf(folder: Path, config: dict[str, Any], path: Path) -> None:
    """Only for timing: it has no tokenizer, and pairs the rotated elements in another way."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    for setting, key in {
        "vocab_size": "vocab_size",
        "context_length": "max_position_embeddings",
        "embedding_length": "hidden_size",
        "feed_forward_length": "intermediate_size",
        "block_count": "num_hidden_layers",
        "head_count": "num_attention_heads",
        "head_count_kv": "num_key_value_heads",
        "layer_norm_rms_eps": "rms_norm_eps",
    }.items():
        getattr(writer, f"add_{setting}")(config[key])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(folder / "model.safetensors", "pt") as stored:
        for name, shape in shapes_of(config).items():
            weight = stored.get_tensor(name).to(torch.half if len(shape) == 2 else torch.float)
            writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def prepare(args: argparse.Namespace) -> tuple[Path, dict[str, Any]]:
    args.work.mkdir(parents=True, exist_ok=True)
    folder = Path(snapshot_download(SMALL, allow_patterns=["*.json", "model.safetensors"]))
    if args.model == "billion":
        small, folder = folder, args.work / "billion"
        if not folder.exists():
            write_billion(small, folder)
    config = json.loads((folder / "config.json").read_text())
    if not (whole := args.work / f"{args.model}.gguf").exists():
        write_gguf(folder, config, whole)
    for kind in PEER_FORMATS.values():
        if not (path := whole.with_suffix(f".{kind}.gguf")).exists():
            command = [args.llama / "llama-quantize", whole, path, kind, "1"]
            subprocess.run(command, check=True, capture_output=True)
    return folder, config


def bytes_per_second(threads: int) -> float:
    """The best of several passes in which each thread reads an array far larger than the cache."""
    arrays = [np.ones(64 * MEGABYTE, np.int32) for _ in range(threads)]
    seconds = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(12):
            start = time.perf_counter()
            list(pool.map(np.max, arrays))
            seconds.append(time.perf_counter() - start)
    return float(threads * arrays[0].nbytes / min(seconds))


def one_round(args: argparse.Namespace, folder: Path, weights: str) -> dict[str, float]:
    def generate(prompt_tokens: int, new_tokens: int) -> dict[str, Any]:
        flags = [f"--prompt={' the' * prompt_tokens}", f"--max-tokens={new_tokens}", "--ignore-eos"]
        flags += [f"--weights={weights}", f"--threads={args.threads}", "--json"]
        printed = subprocess.check_output([args.runnel, "generate", folder, *flags])
        record: dict[str, Any] = json.loads(printed)
        assert (len(record["prompt_ids"]), len(record["ids"])) == (prompt_tokens, new_tokens)
        return record

    reading, writing = generate(PROMPT_TOKENS, 1), generate(1, args.tokens + 1)
    command = [args.llama / "llama-bench", "-o", "json", "-r", "1", "-t", str(args.threads)]
    command += ["-m", args.work / f"{args.model}.{PEER_FORMATS[weights]}.gguf"]
    command += ["-p", str(PROMPT_TOKENS), "-n", str(args.tokens)]
    peer = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return {
        "prompt": 1000 * PROMPT_TOKENS / reading["prompt_ms"],
        "peer_prompt": peer[0]["avg_ts"],
        "decoding": 1000 * args.tokens / writing["generate_ms"],
        "peer_decoding": peer[1]["avg_ts"],
        "load_ms": reading["load_ms"],
        "peak_mb": reading["peak_rss_mb"],
    }


def report(args: argparse.Namespace, folder: Path, config: dict[str, Any], weights: str) -> None:
    rounds = [one_round(args, folder, weights) for _ in range(args.rounds)]
    m = {key: statistics.median(r[key] for r in rounds) for key in rounds[0]}
    for task in ["prompt", "decoding"]:
        ours, theirs = m[task], m[f"peer_{task}"]
        print(f"{weights} {task}: {ours:.1f} tokens/s against {theirs:.1f}, {ours / theirs:.2f}")
    shapes = shapes_of(config)
    size = sum(
        int(np.prod(shape)) * BITS["int8" if "embed" in name else weights] / 8
        for name, shape in shapes.items()
    )
    read, most = size * m["decoding"], bytes_per_second(args.threads)
    print(f"{weights} reads {read / 1e9:.1f} GB/s, {read / most:.0%} of NumPy's {most / 1e9:.1f}")
    keys = sum(shape[0] for name, shape in shapes.items() if "k_proj" in name)
    cache_mb, weights_mb = 2 * 4 * keys * PROMPT_TOKENS / MEGABYTE, size / MEGABYTE
    print(
        f"{weights} loads in {m['load_ms']:.0f} ms, and peaks at {m['peak_mb']:.0f} MB: a cache of "
        f"{cache_mb:.0f}, and {(m['peak_mb'] - cache_mb) / weights_mb:.2f} times {weights_mb:.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runnel", default="bazel-bin/cli/runnel")
    parser.add_argument("--llama", type=Path, required=True, help="has llama-bench, llama-quantize")
    parser.add_argument("--work", type=Path, required=True, help="keeps the models, up to 7 GB")
    parser.add_argument("--model", choices=["small", "billion"], default="small")
    parser.add_argument("--weights", nargs="*", choices=list(BITS), default=list(BITS))
    parser.add_argument("--tokens", type=int, default=128, help="how many to decode")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    folder, config = prepare(args)
    for weights in args.weights:
        report(args, folder, config, weights)


if __name__ == "__main__":
    main()
