"""Writes tiny text models, with what `transformers` and `sentence-transformers` answer for them.

Usage: write_text_models.py FOLDER
"""

import json
import shutil
import string
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer

SPECIAL = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]
VOCABULARY = SPECIAL + list(string.ascii_lowercase + ".")
WIDTH = 16
SIZES = {
    "vocab_size": len(VOCABULARY),
    "hidden_size": WIDTH,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 24,
}
ENCODER = SIZES | {"intermediate_size": 12, "layer_norm_eps": 0.01}
DECODER = SIZES | {"intermediate_size": 12, "num_key_value_heads": 2, "rms_norm_eps": 0.01}
DECODER |= {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
LLAMA3_ROPE = {"rope_type": "llama3", "rope_theta": 50.0, "factor": 4.0, "low_freq_factor": 1.0}
LLAMA3_ROPE |= {"high_freq_factor": 2.0, "original_max_position_embeddings": 20}
LINEAR_ROPE = {"rope_type": "linear", "rope_theta": 30.0, "factor": 2.0}
GPT2 = {"n_inner": 12, "scale_attn_by_inverse_layer_idx": True, "max_position_embeddings": 150}
LLAMA = {"head_dim": 8, "attention_bias": True, "mlp_bias": True, "rope_parameters": LLAMA3_ROPE}
QWEN2 = {"tie_word_embeddings": True, "rope_parameters": LINEAR_ROPE}

# The class, the stored type and the settings of each. Those with a head have a prefix.
MODELS: dict[str, tuple[str, torch.dtype, dict[str, Any]]] = {
    "bert": ("BertModel", torch.float32, ENCODER),
    "roberta": ("RobertaForMaskedLM", torch.bfloat16, ENCODER | {"hidden_act": "gelu_new"}),
    "xlm-roberta": ("XLMRobertaModel", torch.bfloat16, ENCODER | {"hidden_act": "relu"}),
    "distilbert": ("DistilBertForMaskedLM", torch.float16, SIZES | {"hidden_dim": 12}),
    "gpt2": ("GPT2LMHeadModel", torch.bfloat16, SIZES | GPT2),
    "llama": ("LlamaForCausalLM", torch.bfloat16, DECODER | LLAMA),
    "mistral": ("MistralForCausalLM", torch.bfloat16, DECODER | {"sliding_window": 3}),
    "qwen2": ("Qwen2ForCausalLM", torch.bfloat16, DECODER | QWEN2),
    "qwen3": ("Qwen3Model", torch.bfloat16, DECODER | {"head_dim": 6, "num_key_value_heads": 1}),
    "smollm3": ("SmolLM3ForCausalLM", torch.bfloat16, DECODER | {"no_rope_layer_interval": 2}),
    "mpnet": ("MPNetModel", torch.bfloat16, ENCODER | {"max_position_embeddings": 140}),
}

TEXTS = ["a cat.", "", "Two Dogs [SEP] one", "a text that is longer than the model takes", "a dog."]


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value) + "\n")


def write_tokenizer(path: Path) -> None:
    """A token for each small letter."""
    ids = {token: i for i, token in enumerate(VOCABULARY)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ids, [], unk_token="[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    tokenizer.add_special_tokens(SPECIAL)
    path.write_text(tokenizer.to_str() + "\n")


def answers_of(model: transformers.PreTrainedModel) -> dict[str, Any]:
    """For a batch with padding, and a padding token inside a text."""
    # MPNet tells distances apart up to 128.
    steps = 135 if model.config.model_type == "mpnet" else 9
    ids = torch.randint(2, len(VOCABULARY), (2, steps))
    ids[0, 3] = ids[1, 6:] = 1
    mask = (torch.arange(steps) < torch.tensor([[steps], [6]])).long()
    answers = {"input_ids": ids, "attention_mask": mask}
    if hasattr(model.config, "type_vocab_size"):
        answers["token_type_ids"] = torch.randint(0, 2, ids.shape)
    if model.can_generate():
        mask[1, 0] = 0
    states = model.base_model(**answers).last_hidden_state * mask[..., None]
    (states[..., 0] ** 2).sum().backward()
    answers["states"] = states.detach()
    if model.can_generate():
        answers["logits"] = model(ids[:1]).logits[:, -1].detach().clone()
    # The first matrix of the first layer, whose gradient has come through all the rest.
    name, weight = next((n, w) for n, w in model.named_parameters() if ".0." in n and w.ndim == 2)
    return answers | {f"gradient/{name}": weight.grad}


def write_model(folder: Path, kind: str, dtype: torch.dtype, settings: dict[str, Any]) -> None:
    model_class = getattr(transformers, kind)
    model = model_class(model_class.config_class(**settings))
    for name, weight in model.named_parameters():
        is_scale = weight.ndim == 1 and name.endswith("weight")
        torch.nn.init.normal_(weight, float(is_scale), 0.3)
    model.to(dtype).save_pretrained(folder, max_shard_size=5000 if "Roberta" in kind else "1GB")
    (folder / "generation_config.json").unlink(missing_ok=True)
    loaded = model_class.from_pretrained(folder, dtype=torch.float32).eval()
    save_file(answers_of(loaded), folder / "answers.safetensors")


def write_modules(folder: Path, *modules: tuple[str, dict[str, Any] | None]) -> None:
    """In the form that most published models have."""
    listed = [("", "Transformer")]
    for i, (kind, config) in enumerate(modules, 1):
        listed.append((f"{i}_{kind}", kind))
        if config is not None:
            write_json(folder / f"{i}_{kind}/config.json", config)
        if config is not None and kind == "Dense":
            shape = (config["out_features"], config["in_features"])
            weights = {"linear.weight": torch.randn(shape) / 20}
            weights |= {"linear.bias": torch.randn(shape[0])} if config["bias"] else {}
            save_file(weights, folder / f"{i}_{kind}/model.safetensors")
    entries = [
        {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for i, (path, kind) in enumerate(listed)
    ]
    write_json(folder / "modules.json", entries)


def write_embedders(root: Path) -> None:
    """Each folder holds only what it adds to the tokenizer and a model."""
    bases = {"bare": "bert", "mean": "bert", "dense": "bert", "resaved": "bert", "last": "qwen3"}
    folders = {name: root / "embedders" / name for name in bases}
    width = {"word_embedding_dimension": WIDTH}
    plain = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]"}
    for folder in folders.values():
        write_json(folder / "tokenizer_config.json", plain)

    write_modules(folders["mean"], ("Pooling", width), ("Normalize", None))
    settings = {"max_seq_length": 14, "do_lower_case": True}
    write_json(folders["mean"] / "sentence_bert_config.json", settings)

    modes = "lasttoken weightedmean_tokens mean_sqrt_len_tokens mean_tokens max_tokens cls_token"
    identity = {"activation_function": "torch.nn.modules.linear.Identity"}
    write_modules(
        folders["dense"],
        ("Pooling", width | {f"pooling_mode_{mode}": True for mode in modes.split()}),
        ("Dense", {"in_features": 6 * WIDTH, "out_features": 8, "bias": True}),
        ("Dense", {"in_features": 8, "out_features": 5, "bias": False} | identity),
    )
    limit = {"model_max_length": 10, "truncation_side": "left"}
    write_json(folders["dense"] / "tokenizer_config.json", plain | limit)

    write_modules(folders["last"], ("Pooling", width | {"pooling_mode": "lasttoken"}))

    pooling = width | {"pooling_mode": ["max", "cls"]}
    write_modules(folders["resaved"], ("Pooling", pooling), ("Normalize", None))
    prompts = {"prompts": {"query": "find "}, "default_prompt_name": "query", "truncate_dim": 20}
    write_json(folders["resaved"] / "config_sentence_transformers.json", prompts)

    for name, folder in folders.items():
        with tempfile.TemporaryDirectory() as work:
            whole = Path(shutil.copytree(root / bases[name], Path(work, "whole")))
            shutil.copytree(folder, whole, dirs_exist_ok=True)
            shutil.copy(root / "tokenizer.json", whole)
            model = SentenceTransformer(str(whole), model_kwargs={"dtype": torch.float32})
            np.save(folder / "vectors.npy", model.encode(TEXTS))
            # As today's version writes its files.
            if name == "resaved":
                model.save(str(folder), create_model_card=False)
                for shared in ["config.json", "model.safetensors", "tokenizer.json"]:
                    (folder / shared).unlink()


def write_perplexity(root: Path) -> None:
    """Of two whole windows of letters, which some more follow."""
    ids = torch.randint(len(SPECIAL), len(VOCABULARY), (300,))
    (root / "gpt2/letters.txt").write_text("".join(VOCABULARY[i] for i in ids))
    model = transformers.GPT2LMHeadModel.from_pretrained(root / "gpt2", dtype=torch.float32).eval()
    windows = ids[:280].view(2, 140)
    write_json(root / "gpt2/perplexity.json", model(windows, labels=windows).loss.exp().item())


def main() -> None:
    root = Path(sys.argv[1])
    write_json(root / "texts.json", TEXTS)
    write_tokenizer(root / "tokenizer.json")
    for seed, (name, model) in enumerate(MODELS.items()):
        torch.manual_seed(seed)
        write_model(root / name, *model)
    torch.manual_seed(0)
    write_embedders(root)
    write_perplexity(root)


if __name__ == "__main__":
    main()
