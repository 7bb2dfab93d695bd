"""PyTorch as a peer (modes: eager, compile)."""

import contextlib

import numpy as np
import torch
import torch.nn.functional as F
import torch_models
import worker
from torch import nn

_MODES = contextlib.ExitStack()


def _fold_batch_norms(model: nn.Module) -> None:
    for sequence in [m for m in model.modules() if isinstance(m, nn.Sequential)]:
        for i in reversed(range(1, len(sequence))):
            if isinstance(sequence[i], nn.BatchNorm2d):
                sequence[i - 1] = nn.utils.fuse_conv_bn_eval(sequence[i - 1], sequence[i])
                del sequence[i]


def _inference(job: worker.Job) -> worker.Step:
    model = torch_models.build(job.workload).eval()
    model.load_state_dict(torch.load(job.folder / "weights.pt"))
    _fold_batch_norms(model)
    model.to(memory_format=torch.channels_last)
    # Both modes stay on for the life of the process, so that entering them is not timed.
    _MODES.enter_context(torch.autocast("cpu", torch.bfloat16, enabled=job.bf16))
    if job.mode == "compile":
        _MODES.enter_context(torch.no_grad())
        model = torch.compile(model, dynamic=False, options={"freezing": True})
    elif job.bf16:  # Under inference_mode, autocast recasts the weights on each call.
        _MODES.enter_context(torch.no_grad())
    else:
        _MODES.enter_context(torch.inference_mode())
    tensors = torch_models.inputs(job.workload)
    return lambda: model(*tensors).float().numpy()


def _training(job: worker.Job) -> worker.Step:
    model = torch_models.build(job.workload)
    torch_models.initialise_for_training(model)
    model.to(memory_format=torch.channels_last)
    optimizer = torch_models.optimizer(job.workload.model, model)
    x, labels = torch_models.inputs(job.workload)
    labels = labels.long().flatten()

    def forward() -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=job.bf16):
            return F.cross_entropy(model(x).flatten(0, -2), labels)

    loss_of_batch = torch.compile(forward, dynamic=False) if job.mode == "compile" else forward

    def step() -> np.ndarray:
        optimizer.zero_grad()
        loss = loss_of_batch()
        loss.backward()
        optimizer.step()
        return loss.detach().numpy()

    return step


def build(job: worker.Job) -> worker.Step:
    torch.set_flush_denormal(True)  # As TensorFlow does. First, so that pool threads inherit it.
    torch.set_num_threads(job.threads)
    return _training(job) if job.workload.suite == "train" else _inference(job)


if __name__ == "__main__":
    worker.main(build)
