"""Calls `runnel serve` with each protocol's own client, and checks the answers."""

import argparse
import json
import subprocess
import tempfile
import urllib.request
from pathlib import Path
from typing import Any
from unittest import TestCase

import grpc
import numpy as np
import openai
import tensorflow as tf
import tritonclient.http as triton
from numpy.testing import assert_allclose
from prometheus_client.parser import text_string_to_metric_families
from served import Server, serve, text_models
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
    regression_pb2,
)
from tensorflow_serving.config import model_server_config_pb2
from tritonclient.utils import InferenceServerException

KEY = "a-key"
AUTHORIZATION = {"authorization": f"Bearer {KEY}"}
X = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
check = TestCase()


def write_model(folder: Path, version: int) -> None:
    module = tf.Module()
    module.weights = tf.Variable(np.eye(3, dtype=np.float32) * version)

    def predict(x: tf.Tensor, name: tf.Tensor) -> dict[str, Any]:
        return {"y": x @ module.weights, "same": tf.identity(name)}

    def regress(inputs: tf.Tensor) -> dict[str, Any]:
        features = tf.io.parse_example(inputs, {"a": tf.io.FixedLenFeature([1], tf.float32)})
        return {"outputs": features["a"] * version}

    def classify(inputs: tf.Tensor) -> dict[str, Any]:
        scores = regress(inputs)["outputs"] * [1.0, -1.0]
        return {"scores": scores, "classes": tf.broadcast_to(["up", "down"], tf.shape(scores))}

    texts = tf.TensorSpec([None], tf.string)
    signatures = {
        "serving_default": tf.function(predict, [tf.TensorSpec([None, 3]), texts]),
        "regress": tf.function(regress, [texts]),
        "classify": tf.function(classify, [texts]),
    }
    tf.saved_model.save(module, str(folder / str(version)), signatures)


def write_config(folder: Path) -> Path:
    config = model_server_config_pb2.ModelServerConfig()
    model = config.model_config_list.config.add(name="m", model_platform="tensorflow")
    model.base_path = str(folder)
    model.model_version_policy.all.SetInParent()
    model.version_labels["stable"] = 1
    (path := folder / "models.config").write_text(str(config))
    return path


def check_tensorflow_serving(server: Server) -> None:
    channel = grpc.insecure_channel(server.grpc)
    stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
    key = {"metadata": list(AUTHORIZATION.items())}
    inputs = {"x": tf.make_tensor_proto(X), "name": tf.make_tensor_proto([b"\xff"] * 5)}
    specs: list[tuple[dict[str, Any], int]] = [({}, 2), ({"version_label": "stable"}, 1)]
    for spec, version in [*specs, ({"version": {"value": 1}}, 1)]:
        request = predict_pb2.PredictRequest(model_spec={"name": "m", **spec}, inputs=inputs)
        response = stub.Predict(request, **key)
        assert_allclose(tf.make_ndarray(response.outputs["y"]), X * version)
        check.assertEqual(response.outputs["same"].string_val[4], b"\xff")
        check.assertEqual(response.model_spec.version.value, version)
    with check.assertRaisesRegex(grpc.RpcError, "UNAUTHENTICATED"):
        stub.Predict(request)
    with check.assertRaisesRegex(grpc.RpcError, "NOT_FOUND"):
        stub.Predict(predict_pb2.PredictRequest(model_spec={"name": "n"}), **key)

    example = tf.train.Example()
    example.features.feature["a"].float_list.value.append(1.5)
    examples = {"example_list": {"examples": [example]}}
    classify, regress = ({"name": "m", "signature_name": n} for n in ["classify", "regress"])
    request = classification_pb2.ClassificationRequest(model_spec=classify, input=examples)
    classes = stub.Classify(request, **key).result.classifications[0].classes
    check.assertEqual([(each.label, each.score) for each in classes], [("up", 3), ("down", -3)])
    request = regression_pb2.RegressionRequest(model_spec=regress, input=examples)
    check.assertEqual(stub.Regress(request, **key).result.regressions[0].value, 3)
    tasks = [{"model_spec": regress, "method_name": "tensorflow/serving/regress"}]
    request = inference_pb2.MultiInferenceRequest(tasks=tasks, input=examples)
    result = stub.MultiInference(request, **key).results[0]
    check.assertEqual(result.regression_result.regressions[0].value, 3)

    request = get_model_metadata_pb2.GetModelMetadataRequest(
        model_spec={"name": "m"}, metadata_field=["signature_def"]
    )
    found = get_model_metadata_pb2.SignatureDefMap()
    check.assertTrue(stub.GetModelMetadata(request, **key).metadata["signature_def"].Unpack(found))
    check.assertEqual(
        found.signature_def["serving_default"].inputs["x"].tensor_shape.dim[1].size, 3
    )
    request = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "m"})
    response = model_service_pb2_grpc.ModelServiceStub(channel).GetModelStatus(request, **key)
    available = get_model_status_pb2.ModelVersionStatus.AVAILABLE
    states = {each.version: each.state for each in response.model_version_status}
    check.assertEqual(states, {1: available, 2: available})


def check_triton(server: Server) -> None:
    client = triton.InferenceServerClient(server.http)
    check.assertTrue(client.is_server_live() and client.is_server_ready())
    check.assertTrue(client.is_model_ready("m", "1", AUTHORIZATION))
    check.assertFalse(client.is_model_ready("m", "3", AUTHORIZATION))
    check.assertIn("binary_tensor_data", client.get_server_metadata(AUTHORIZATION)["extensions"])
    check.assertEqual(client.get_model_metadata("m", headers=AUTHORIZATION)["versions"], ["1", "2"])
    for binary, packing in [(True, None), (False, None), (True, "gzip"), (False, "deflate")]:
        x, name = triton.InferInput("x", [5, 3], "FP32"), triton.InferInput("name", [5], "BYTES")
        x.set_data_from_numpy(X, binary)
        name.set_data_from_numpy(np.array(["é".encode()] * 5, object), binary)
        outputs = None if binary else [triton.InferRequestedOutput("y", binary_data=False)]
        result = client.infer(
            "m",
            [x, name],
            outputs=outputs,
            request_id="7",
            headers=dict(AUTHORIZATION),
            request_compression_algorithm=packing,
        )
        assert_allclose(result.as_numpy("y"), X * 2)
        check.assertEqual(result.get_response()["id"], "7")
        if binary:
            check.assertEqual(result.as_numpy("same")[4], "é".encode())
    with check.assertRaisesRegex(InferenceServerException, "no model 'n'"):
        client.infer("n", [x], headers=dict(AUTHORIZATION))


def check_openai(server: Server, runnel: str, folders: dict[str, Path], work: Path) -> None:
    client = openai.OpenAI(
        base_url=f"http://{server.http}/v1", api_key=KEY, _strict_response_validation=True
    )
    check.assertEqual([each.id for each in client.models.list()], ["m", "minilm", "smol"])
    check.assertEqual(client.models.retrieve("smol").id, "smol")

    texts = ["A small stream.", "Ein Bächlein"]
    (work / "texts.json").write_text(json.dumps(texts))
    files = [f"--texts={work}/texts.json", f"--out={work}/vectors.npy"]
    subprocess.check_output([runnel, "embed", folders["minilm"], *files])
    # With no format, the client asks for Base64, which its strict check does not allow for.
    lenient = openai.OpenAI(base_url=client.base_url, api_key=KEY)
    for answer in [
        lenient.embeddings.create(model="minilm", input=texts),
        client.embeddings.create(model="minilm", input=texts, encoding_format="float"),
    ]:
        vectors = [each.embedding for each in answer.data]
        assert_allclose(vectors, np.load(work / "vectors.npy"), atol=1e-6)

    def expected(*flags: str) -> dict[str, Any]:
        settings = ["--weights=int8", "--max-tokens=24", "--json", *flags]
        command = [runnel, "generate", str(folders["smol"]), *settings]
        return dict(json.loads(subprocess.check_output(command)))

    question = "What is the capital of France?"
    alone = expected("--chat", f"--prompt={question}")
    chat: dict[str, Any] = {"model": "smol", "max_tokens": 24, "temperature": 0}
    messages = [{"role": "user", "content": question}]
    whole = client.chat.completions.create(messages=messages, **chat)
    check.assertIn("Paris", alone["text"])
    check.assertEqual(whole.choices[0].message.content, alone["text"])
    check.assertEqual(whole.usage.total_tokens, len(alone["prompt_ids"] + alone["ids"]))
    usage = {"include_usage": True}
    with client.chat.completions.stream(messages=messages, stream_options=usage, **chat) as stream:
        gathered = stream.until_done().current_completion_snapshot
    check.assertEqual(gathered.choices[0].message.content, alone["text"])
    check.assertEqual(gathered.usage, whole.usage)
    story = expected("--prompt=Once upon a time")["text"]
    completion = client.completions.create(prompt="Once upon a time", **chat)
    check.assertEqual(completion.choices[0].text, story)
    pieces = lenient.completions.create(prompt="Once upon a time", stream=True, **chat)
    check.assertEqual("".join(each.choices[0].text for each in pieces), story)

    with check.assertRaises(openai.NotFoundError):
        client.embeddings.create(model="other", input="a")
    with check.assertRaisesRegex(openai.BadRequestError, "context"):
        client.completions.create(prompt="a " * 9000, **chat)
    with check.assertRaises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()


def check_prometheus(server: Server) -> None:
    request = urllib.request.Request(f"http://{server.http}/metrics", headers=AUTHORIZATION)
    with urllib.request.urlopen(request) as answer:
        families = list(text_string_to_metric_families(answer.read().decode()))
    of_minilm = {
        sample.name: sample.value
        for family in families
        for sample in family.samples
        if sample.labels == {"model": "minilm"}
    }
    check.assertEqual(of_minilm["runnel_requests_total"], 2)
    check.assertEqual(of_minilm["runnel_batch_size_sum"], 4)
    check.assertGreater(of_minilm["runnel_request_duration_seconds_sum"], 0)
    check.assertEqual(of_minilm["runnel_queue_duration_seconds_count"], 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runnel", default="bazel-bin/cli/runnel")
    runnel = parser.parse_args().runnel
    folders = text_models()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        for version in [1, 2]:
            write_model(work, version)
        flags = [f"--model_config_file={write_config(work)}", f"--api-key={KEY}", "--weights=int8"]
        with serve(runnel, *flags, **folders) as server:
            check_tensorflow_serving(server)
            check_triton(server)
            check_openai(server, runnel, folders, work)
            check_prometheus(server)
    print("PASSED")


if __name__ == "__main__":
    main()
