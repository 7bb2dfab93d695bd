"""A published encoder, with its matrices in 4 bits as ONNX Runtime's quantizer writes them."""

from pathlib import Path

import onnx
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from models.text import SENTENCES, save_request


def four_bit_encoder(folder: Path) -> None:
    model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=False)
    quantizer.process()
    onnx.save(quantizer.model.model, folder / "model.onnx")
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    save_request(folder, tokenizer(SENTENCES, padding=True, return_tensors="pt"))
