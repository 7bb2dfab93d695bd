"""Writes the models that the serving benchmark does not download."""

import json
from itertools import pairwise
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper
from safetensors import deserialize

MLP_WIDTHS = [64, 128, 128, 10]


def write_mlp(path: Path) -> None:
    random = np.random.default_rng(0)
    nodes, weights, last = [], [], "x"
    for i, (inputs, units) in enumerate(pairwise(MLP_WIDTHS)):
        for name, shape in {f"w{i}": (inputs, units), f"b{i}": (units,)}.items():
            weights.append(numpy_helper.from_array(random.normal(0, 0.1, shape).astype("f"), name))
        nodes.append(helper.make_node("Gemm", [last, f"w{i}", f"b{i}"], [f"sum{i}"]))
        nodes.append(helper.make_node("Relu", [f"sum{i}"], [last := f"relu{i}"]))
    nodes.pop()
    nodes[-1].output[0] = "y"
    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", width])
        for name, width in {"x": MLP_WIDTHS[0], "y": MLP_WIDTHS[-1]}.items()
    )
    graph = helper.make_graph(nodes, "mlp", [x], [y], weights)
    opsets = [helper.make_opsetid("", 18)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {added["content"] for added in tokenizer["added_tokens"]}
    kinds = [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def write_gguf(folder: Path, path: Path) -> None:
    """SmolLM2 in Q8_0, with its tokenizer and chat template."""
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    for setting, key in {
        "context_length": "max_position_embeddings",
        "embedding_length": "hidden_size",
        "feed_forward_length": "intermediate_size",
        "block_count": "num_hidden_layers",
        "head_count": "num_attention_heads",
        "head_count_kv": "num_key_value_heads",
        "layer_norm_rms_eps": "rms_norm_eps",
        "rope_freq_base": "rope_theta",
    }.items():
        getattr(writer, f"add_{setting}")(config[key])
    add_tokenizer(writer, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, stored in deserialize((folder / "model.safetensors").read_bytes()):
        x = np.frombuffer(stored["data"], ml_dtypes.bfloat16).astype("f").reshape(stored["shape"])
        if heads := rotated.get(name.split(".")[-2]):  # The hub rotates halves, llama.cpp pairs.
            x = x.reshape(heads, 2, -1, x.shape[1]).swapaxes(1, 2).reshape(x.shape)
        kind = gguf.GGMLQuantizationType["Q8_0" if x.ndim == 2 else "F32"]
        own_name = names.get_name(name, try_suffixes=[".weight"])
        writer.add_tensor(own_name, gguf.quantize(x, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
