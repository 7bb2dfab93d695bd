#!/usr/bin/env python3
"""Compares //examples:fine_tune_onnx with PyTorch, on a pretrained classifier from Hugging Face.

Both take the same steps on the same drawn photos. Their losses must agree, and so must the logits
of PyTorch's model and of the exported file in ONNX Runtime. Besides onnx and onnxruntime, it needs
torch, onnxscript, transformers and pillow.
"""

import argparse
import copy
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from PIL import Image, ImageDraw
from transformers import AutoModelForImageClassification

CLASSES = ["boxes", "discs", "stripes"]
MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
DEVIATION = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)
# The backbone's rate is high, so that a few steps show whether it trains.
HEAD_RATE, BACKBONE_RATE = 1e-3, 1e-4
# Adam turns the rounding of a gradient near zero into a whole step, so the two drift apart.
LOSS_TOLERANCE, LOGIT_TOLERANCE = 1e-3, 1e-2


def draw_photos(folder: Path) -> None:
    """Of many sizes and kinds, among files that are none."""
    random = np.random.default_rng(0)
    kinds = [("RGB", "jpg"), ("RGB", "JPG"), ("L", "jpeg"), ("RGBA", "png"), ("P", "PNG")]
    for name in CLASSES:
        (folder / name).mkdir(parents=True)
        (folder / name / "._0.jpg").write_text("hidden")
        (folder / name / "Thumbs.db").write_text("no photo")
        for index, (mode, suffix) in enumerate(kinds * 2):
            width, height = random.integers(150, 300, 2)
            image = Image.fromarray(random.integers(90, 160, (height, width, 3), np.uint8))
            pen = ImageDraw.Draw(image)
            for x, y in random.integers(0, 150, (6, 2)).tolist():
                box = (x, 0, x + 4, height) if name == "stripes" else (x, y, x + 50, y + 50)
                colour = tuple(random.integers(0, 256, 3).tolist())
                (pen.ellipse if name == "discs" else pen.rectangle)(box, colour)
            image.convert(mode).save(folder / name / f"{index}.{suffix}")


def read_batch(paths: list[Path], size: int) -> Any:
    images = []
    for path in paths:
        pixels = torch.tensor(np.array(Image.open(path).convert("RGB"))).permute(2, 0, 1) / 255
        images.append(torch.nn.functional.interpolate(pixels[None], (size, size), mode="bilinear"))
    return (torch.cat(images) - MEAN) / DEVIATION


def train(original: Any, batches: list[list[Path]], size: int, backbone_rate: float) -> Any:
    """Gives the trained model and its losses. Batch norms keep their statistics, as in the file."""
    model = copy.deepcopy(original)
    last = [each for each in model.modules() if isinstance(each, torch.nn.Linear)][-1]
    backbone = [each for each in model.parameters() if each is not last.weight]
    backbone = [each for each in backbone if each is not last.bias]
    last.weight = torch.nn.Parameter(torch.zeros(len(CLASSES), last.in_features))
    last.bias = torch.nn.Parameter(torch.zeros(len(CLASSES)))
    adam = torch.optim.Adam([{"params": last.parameters()}, {"params": backbone}])
    losses = []
    for step, paths in enumerate(batches):
        for group, rate in zip(adam.param_groups, (HEAD_RATE, backbone_rate), strict=True):
            group["lr"] = rate * (1 - step / len(batches))
            # Runnel, like TensorFlow, adds epsilon before the bias correction.
            group["eps"] = 1e-8 / (1 - 0.999 ** (step + 1)) ** 0.5
        labels = torch.tensor([CLASSES.index(path.parent.name) for path in paths])
        loss = torch.nn.functional.cross_entropy(model(read_batch(paths, size)).logits, labels)
        adam.zero_grad()
        loss.backward()
        adam.step()
        losses.append(loss.item())
    return model, np.array(losses)


def compare(args: argparse.Namespace, folder: Path) -> bool:
    source, photos, tuned, log = (folder / name for name in ("a.onnx", "photos", "b.onnx", "log"))
    model = AutoModelForImageClassification.from_pretrained(args.model).eval()
    # Optimizing would fold the batch norms into the convolutions, and so change what is trained.
    torch.onnx.export(
        model,
        (torch.zeros(1 if args.fixed_batch else 2, 3, args.size, args.size),),
        source,
        dynamic_shapes=None if args.fixed_batch else ({0: "batch"},),
        optimize=False,
        verbose=False,
    )
    draw_photos(photos)
    command = [args.example, source, photos, "--export", tuned, "--log", log]
    command += ["--steps", args.steps, "--batch-size", args.batch_size]
    command += ["--learning-rate", HEAD_RATE, "--backbone-learning-rate", BACKBONE_RATE]
    subprocess.run(list(map(str, command)), check=True)

    rows = [line.split("\t") for line in log.read_text().splitlines()]
    losses = np.array([float(row[0]) for row in rows])
    batches = [[Path(path) for path in row[1:]] for row in rows]
    trained, expected = train(model, batches, args.size, BACKBONE_RATE)
    _, frozen = train(model, batches, args.size, 0)
    print("step  Runnel    PyTorch   PyTorch with a frozen backbone")
    for step, row in enumerate(zip(losses, expected, frozen, strict=True), 1):
        print(f"{step:4}  " + "  ".join(f"{loss:.6f}" for loss in row))

    onnx.checker.check_model(tuned, full_check=True)
    session = onnxruntime.InferenceSession(tuned)
    images = read_batch(batches[0][: 1 if args.fixed_batch else None], args.size)
    (logits,) = session.run(["logits"], {session.get_inputs()[0].name: images.numpy()})
    logit_error = np.abs(logits - trained(images).logits.detach().numpy()).max()
    loss_error = np.abs(losses - expected).max()
    print(f"largest difference: {loss_error:.1e} in a loss, {logit_error:.1e} in a logit")
    classes = session.get_modelmeta().custom_metadata_map["classes"].splitlines()
    shows_training = np.abs(frozen - expected).max() > 10 * loss_error
    agrees = loss_error < LOSS_TOLERANCE and logit_error < LOGIT_TOLERANCE
    return bool(agrees and shows_training and classes == CLASSES)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", type=Path, help="bazel-bin/examples/fine_tune_onnx")
    parser.add_argument("--model", default="microsoft/resnet-50")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--fixed-batch", action="store_true", help="export for one image at a time")
    parser.add_argument("--keep", type=Path, help="a new folder for the files")
    args = parser.parse_args()
    args.example = args.example.absolute()
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        passed = compare(args, folder)
    print("passed" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
