"""The usual Python server: FastAPI in front of ONNX Runtime, with one thread in each process."""

import os
from typing import Any

import numpy as np
import onnxruntime
import orjson
from fastapi import FastAPI, Request, Response
from tokenizers import Tokenizer

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(os.environ["PEER_MODEL"], options)
if tokenizer_path := os.environ.get("PEER_TOKENIZER"):
    tokenizer = Tokenizer.from_file(tokenizer_path)
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)


def respond(answer: dict[str, Any]) -> Response:
    body = orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")


async def predict(request: Request) -> Response:
    x = np.array(orjson.loads(await request.body())["instances"], np.float32)
    return respond({"predictions": session.run(None, {"x": x})[0]})


async def embed(request: Request) -> Response:
    ids = np.array([tokenizer.encode(orjson.loads(await request.body())["input"]).ids])
    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
    mean = session.run(None, feeds)[0][0].mean(0)
    return respond({"data": [{"embedding": mean / np.linalg.norm(mean)}]})


app = FastAPI()
app.add_api_route("/v1/models/m:predict", predict, methods=["POST"])
app.add_api_route("/v1/embeddings", embed, methods=["POST"])
