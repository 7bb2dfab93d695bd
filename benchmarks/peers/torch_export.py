"""Writes an inference twin's weights, ONNX model and expected outputs: MODEL FOLDER."""

# The framework is not installed where types are checked.
# mypy: allow-subclassing-any, allow-untyped-decorators

import sys
from pathlib import Path

import numpy as np
import torch
import torch_models
import workloads as wl
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


def _check_flops(model: nn.Module, workload: wl.Workload) -> None:
    # The counter does not see inside the fused LSTM and attention kernels.
    torch.backends.mkldnn.enabled = False
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(*torch_models.inputs(workload))
    torch.backends.mkldnn.enabled = True
    found = counter.get_total_flops()
    assert found == workload.flops, f"{found} FLOPs, expected {workload.flops}"


@torch.no_grad()
def export(name: str, folder: Path) -> None:
    batches = wl.batches_of(name)
    torch.manual_seed(0)
    model, sample = torch_models.build(batches[0]), torch_models.inputs(batches[0])
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            # Real statistics keep activations from fading; the offset keeps rounding from growing.
            module.momentum = 1.0
            module.weight.uniform_(0.4, 0.8)
            module.bias.uniform_(0.3, 0.9)
    model(*sample)
    model.eval()
    _check_flops(model, batches[0])
    torch.save(model.state_dict(), folder / "weights.pt")
    names = list(wl.inputs(batches[0]))
    torch.onnx.export(
        model,
        tuple(sample),
        folder / "model.onnx",
        input_names=names,
        output_names=["y"],
        dynamic_axes={key: {0: "batch"} for key in [*names, "y"]},
        opset_version=20,
        dynamo=False,
    )
    for workload in batches:
        np.save(folder / f"y_b{workload.batch}.npy", model(*torch_models.inputs(workload)).numpy())


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
