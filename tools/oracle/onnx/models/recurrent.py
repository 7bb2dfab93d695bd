"""A recurrent model, as PyTorch exports it."""

from pathlib import Path
from typing import Any

import numpy as np
import torch


class Tagger(torch.nn.Module):
    """Scores each step of a padded batch, through two bidirectional layers."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(32, 64, num_layers=2, bidirectional=True, batch_first=True)
        self.head = torch.nn.Linear(128, 10)

    def forward(self, x: Any, lengths: Any) -> tuple[Any, ...]:
        rnn = torch.nn.utils.rnn
        packed = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        steps, (hidden, cell) = self.lstm(packed)
        return self.head(rnn.pad_packed_sequence(steps, batch_first=True)[0]), hidden, cell


def lstm(folder: Path) -> None:
    torch.manual_seed(0)
    (folder / "request").mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        Tagger().eval(),
        (torch.randn(2, 5, 32), torch.tensor([5, 3])),
        folder / "model.onnx",
        input_names=["x", "lengths"],
        output_names=["scores", "hidden", "cell"],
        dynamic_axes={"x": {0: "batch", 1: "steps"}, "lengths": {0: "batch"}},
        dynamo=False,
    )
    # Other sizes than those that were traced.
    np.save(folder / "request" / "x.npy", torch.randn(4, 50, 32).numpy())
    np.save(folder / "request" / "lengths.npy", np.array([31, 50, 1, 44]))
