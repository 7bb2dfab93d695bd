"""Text models from the Hugging Face hub, as PyTorch exports them and ONNX Runtime rewrites them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.transformers.optimizer import optimize_model

SENTENCES = ["The river ran down to the sea, and nobody saw it go.", "A small stream."]


def save_request(folder: Path, inputs: Mapping[str, torch.Tensor]) -> None:
    (folder / "request").mkdir(parents=True, exist_ok=True)
    for name, value in inputs.items():
        np.save(folder / "request" / f"{name}.npy", value.numpy())


def flatten(cache: Any) -> list[torch.Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


class DecoderStep(torch.nn.Module):
    """Takes each layer's past keys and values, and gives the logits and the longer ones."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Any, mask: Any, positions: Any, past: list[Any]) -> tuple[Any, ...]:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = self.model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return result.logits, *flatten(result.past_key_values)


def export_decoder(model: Any, ids: torch.Tensor, folder: Path, *, dynamo: bool) -> None:
    """The request has the last 3 of `ids`, and the past of the others."""
    with torch.no_grad():
        past = flatten(model(ids[:, :-3], use_cache=True).past_key_values)
    names = [f"{index // 2}.{('key', 'value')[index % 2]}" for index in range(len(past))]
    positions = torch.arange(ids.shape[1]).expand_as(ids)
    inputs = {
        "input_ids": ids[:, -3:].clone(),
        "attention_mask": torch.ones_like(ids),
        "position_ids": positions[:, -3:].clone(),
    }
    axes = [{0: "batch", 1: length} for length in ("steps", "total", "steps")]
    past_axes = [{0: "batch", 2: "past"}] * len(past)
    request = inputs | {f"past.{name}": value for name, value in zip(names, past, strict=True)}
    sizes: dict[str, Any] = (
        {"dynamic_shapes": (*axes, past_axes)}
        if dynamo
        else {"dynamic_axes": dict(zip(request, axes + past_axes, strict=True))}
    )
    torch.onnx.export(
        DecoderStep(model).eval(),
        (*inputs.values(), past),
        folder / "model.onnx",
        input_names=list(request),
        output_names=["logits", *(f"present.{name}" for name in names)],
        dynamo=dynamo,
        **sizes,
    )
    save_request(folder, request)


def gpt2_with_past(folder: Path) -> None:
    name = "distilbert/distilgpt2"
    ids = transformers.AutoTokenizer.from_pretrained(name)(SENTENCES[0], return_tensors="pt")
    model = transformers.AutoModelForCausalLM.from_pretrained(name).eval()
    # Two rows, because the exporter takes a size of 1 to be fixed.
    rows = torch.cat([ids.input_ids, ids.input_ids.flip(1)])
    export_decoder(model, rows, folder, dynamo=True)


def optimized_encoder(folder: Path) -> None:
    """MiniLM with com.microsoft's Attention, EmbedLayerNormalization and the like."""
    name = "Xenova/all-MiniLM-L6-v2"
    optimized = optimize_model(hf_hub_download(name, "onnx/model.onnx"), "bert", opt_level=0)
    if not optimized.is_fully_optimized():
        raise RuntimeError(f"too little is fused: {optimized.get_fused_operator_statistics()}")
    optimized.save_model_to_file(str(folder / "model.onnx"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    save_request(folder, tokenizer(SENTENCES, padding=True, return_tensors="pt"))
