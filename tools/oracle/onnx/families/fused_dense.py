"""ONNX Runtime's fused matmuls and activations."""

from recorder import GRADIENT, Check, Recorder

MS = "com.microsoft."


def record(r: Recorder) -> None:
    x, bias = r.floats(2, 3, 4, low=-3, high=3), r.floats(4)
    r.node(MS + "Gelu", [x], GRADIENT)
    r.node(MS + "BiasGelu", [x, bias], GRADIENT)
    r.node(MS + "BiasGelu", [x.astype("f2"), bias.astype("f2")])
    r.node(MS + "FastGelu", [x])
    r.node(MS + "FastGelu", [x, bias], GRADIENT)
    r.node(MS + "QuickGelu", [x], GRADIENT)
    r.node(MS + "QuickGelu", [x], alpha=1.0)

    op = MS + "FusedMatMul"
    r.node(op, [x, r.floats(4, 2)])
    r.node(op, [x, r.floats(2, 5, 4)], GRADIENT, transB=1, alpha=0.5)
    # ONNX Runtime misreads a transposed matrix that it multiplies by a vector.
    vector = r.floats(3)
    r.node(op, [x, vector], Check(answers=[vector @ x]), transA=1, transB=1)
    r.node(op, [r.floats(3, 2, 1, 4), r.floats(5, 2, 1, 4)], transBatchA=1, transBatchB=1, transB=1)
    r.node(op, [r.floats(4, 2, 3), r.floats(2, 4, 5)], GRADIENT, transBatchA=1, transA=1)
    r.node(MS + "TransposeMatMul", [x, r.floats(3, 2)], transA=1, alpha=2.0)

    op = MS + "FusedGemm"
    inputs = [r.floats(3, 4), r.floats(5, 4), r.floats(5)]
    r.node(op, inputs, GRADIENT, transB=1, alpha=0.5, beta=2.0, activation="Tanh")
    for name in ("Relu", "Sigmoid", "Softplus", "Softsign"):
        r.node(op, inputs[:2], transB=1, activation=name)
    for name in ("Elu", "LeakyRelu", "ThresholdedRelu"):
        r.node(op, inputs, transB=1, activation=name, activation_alpha=0.3)
    for name in ("HardSigmoid", "ScaledTanh", "ParametricSoftplus"):
        r.node(op, inputs, transB=1, activation=name, activation_alpha=0.3, activation_beta=0.6)
    r.node(op, inputs, transB=1, activation="Selu", activation_alpha=1.5, activation_gamma=1.2)
    r.node(op, inputs, Check(error="activation"), transB=1, activation="Sin")
