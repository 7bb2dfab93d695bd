"""ONNX Runtime as a peer, on the ONNX export of the PyTorch twin."""

import numpy as np
import onnxruntime
import worker
import workloads as wl


def build(job: worker.Job) -> worker.Step:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = job.threads
    options.add_free_dimension_override_by_name("batch", job.workload.batch)
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    providers = ["CPUExecutionProvider"]
    session = onnxruntime.InferenceSession(job.folder / "model.onnx", options, providers)

    # Bound buffers spare each call the conversion of its arguments and result.
    feeds, binding = wl.inputs(job.workload), session.io_binding()
    y = np.zeros_like(session.run(["y"], feeds)[0])
    for name, x in feeds.items():
        binding.bind_cpu_input(name, x)
    binding.bind_output("y", "cpu", 0, y.dtype, y.shape, y.ctypes.data)

    def step() -> np.ndarray:
        session.run_with_iobinding(binding)
        return y

    return step


if __name__ == "__main__":
    worker.main(build)
