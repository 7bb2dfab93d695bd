"""Writes a tensor of each dtype with the `safetensors` library. Usage: write_safetensors.py FILE"""

import sys

import torch
from safetensors.torch import save_file

SIGNED = "float32 float16 bfloat16 float64 complex64 int8 int16 int32 int64 bool"
FLOAT8 = "float8_e4m3fn float8_e5m2"
UNSIGNED = "uint8 uint16 uint32 uint64"


def main() -> None:
    values = torch.tensor([[0.0, 1, -2], [3, -4, 6]])
    tensors = {
        name: values.clone().to(getattr(torch, name)) for name in f"{SIGNED} {FLOAT8}".split()
    }
    tensors |= {name: values.abs().to(getattr(torch, name)) for name in UNSIGNED.split()}
    tensors |= {"scalar": torch.tensor(1.0), "empty": torch.zeros(0, 3)}
    save_file(tensors, sys.argv[1], {"format": "pt"})


if __name__ == "__main__":
    main()
