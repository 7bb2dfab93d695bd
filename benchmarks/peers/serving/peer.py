"""FastAPI in front of ONNX Runtime: `usual` as its tutorial has it, and `tuned` for speed."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import orjson
from fastapi import FastAPI, Request, Response
from pydantic import create_model
from tokenizers import Tokenizer

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(os.environ["PEER_THREADS"])
session = onnxruntime.InferenceSession(os.environ["PEER_MODEL"], options)
if path := os.environ.get("PEER_TOKENIZER"):
    # As sentence-transformers sets it.
    settings = json.loads(Path(path).read_text()) | {"padding": None}
    settings["truncation"]["max_length"] = 256
    tokenizer = Tokenizer.from_str(json.dumps(settings))


def predict(instances: list[list[float]]) -> np.ndarray:
    return np.asarray(session.run(None, {"x": np.array(instances, np.float32)})[0])


def embed(text: str) -> np.ndarray:
    ids = np.array([tokenizer.encode(text).ids])
    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
    mean = session.run(None, feeds)[0][0].mean(0)
    return np.asarray(mean / np.linalg.norm(mean))


Rows: Any = create_model("Rows", instances=(list[list[float]], ...))
Text: Any = create_model("Text", input=(str, ...))


def usual_predict(body: Rows) -> dict[str, Any]:
    return {"predictions": predict(body.instances).tolist()}


def usual_embed(body: Text) -> dict[str, Any]:
    return {"data": [{"embedding": embed(body.input).tolist()}]}


def respond(answer: dict[str, Any]) -> Response:
    body = orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")


async def tuned_predict(request: Request) -> Response:
    return respond({"predictions": predict(orjson.loads(await request.body())["instances"])})


async def tuned_embed(request: Request) -> Response:
    return respond({"data": [{"embedding": embed(orjson.loads(await request.body())["input"])}]})


usual, tuned = FastAPI(), FastAPI()
usual.post("/v1/models/m:predict")(usual_predict)
usual.post("/v1/embeddings")(usual_embed)
tuned.post("/v1/models/m:predict")(tuned_predict)
tuned.post("/v1/embeddings")(tuned_embed)
