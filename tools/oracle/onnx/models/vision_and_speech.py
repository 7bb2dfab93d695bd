"""An object detector that takes images of any size, and a voice whose shapes depend on its data."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

# From timm's names for a ResNet's weights to those of transformers.
RENAMINGS = {
    r"^conv1": "embedder.embedder.convolution",
    r"^bn1": "embedder.embedder.normalization",
    r"downsample\.0": "shortcut.convolution",
    r"downsample\.1": "shortcut.normalization",
    **{f"^layer{i + 1}": f"encoder.stages.{i}.layers" for i in range(4)},
    **{f"conv{i + 1}": f"layer.{i}.convolution" for i in range(3)},
    **{f"bn{i + 1}": f"layer.{i}.normalization" for i in range(3)},
}


def write_request(folder: Path, **inputs: np.ndarray) -> None:
    (folder / "request").mkdir(parents=True, exist_ok=True)
    for name, value in inputs.items():
        np.save(folder / "request" / f"{name}.npy", value)


def pretrained_detr() -> torch.nn.Module:
    """With the ResNet of transformers, so that it needs neither timm nor torchvision."""
    name, prefix = "facebook/detr-resnet-50", "model.backbone.conv_encoder.model."
    config = DetrConfig.from_pretrained(name)
    config.backbone_config = ResNetConfig(out_features=["stage4"])
    model = DetrForObjectDetection.from_pretrained(name, config=config)
    weights = {}
    for key, value in load_file(hf_hub_download(name, "model.safetensors")).items():
        if key.startswith(prefix):
            renamed = key.removeprefix(prefix)
            for old, new in RENAMINGS.items():
                renamed = re.sub(old, new, renamed)
            weights[renamed] = value
    (backbone,) = (each for each in model.modules() if type(each).__name__ == "ResNetBackbone")
    backbone.load_state_dict(weights)
    return model.eval()


def detr(folder: Path, *, dynamo: bool = True) -> None:
    """The request has another size than the export's example, and a masked margin."""
    mask = np.ones((1, 300, 410), np.int64)
    mask[:, :, 350:] = 0
    pixels = np.random.default_rng(0).normal(size=(1, 3, 300, 410)).astype(np.float32)
    write_request(folder, pixel_values=pixels, pixel_mask=mask)

    sides = {"pixel_values": {2: "height", 3: "width"}, "pixel_mask": {1: "height", 2: "width"}}
    torch.onnx.export(
        pretrained_detr(),
        (torch.zeros(1, 3, 160, 224), torch.ones(1, 160, 224, dtype=torch.int64)),
        folder / "model.onnx",
        input_names=list(sides),
        output_names=["logits", "pred_boxes"],
        dynamo=dynamo,
        dynamic_shapes=sides if dynamo else None,
        dynamic_axes=None if dynamo else sides,
    )


def piper(folder: Path) -> None:
    """Both scales of noise are 0, so every run says the same."""
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    settings = Path(hf_hub_download("rhasspy/piper-voices", f"{voice}.json"))
    table = json.loads(settings.read_text())["phoneme_id_map"]
    # "Hello world, this is a test", with a blank after each phoneme.
    phonemes = "^həlˈoʊ wˈɜːld, ðɪs ɪz ɐ tˈɛst"  # noqa: RUF001
    ids = [number for each in phonemes for number in table[each] + table["_"]] + table["$"]
    write_request(
        folder,
        input=np.array([ids], np.int64),
        input_lengths=np.array([len(ids)], np.int64),
        scales=np.array([0, 1, 0], np.float32),
    )
    shutil.copyfile(hf_hub_download("rhasspy/piper-voices", voice), folder / "model.onnx")
