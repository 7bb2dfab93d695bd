"""The families of ops. Each is defined in NAME.cc here, and wrapped in //cc/ops:NAME."""

OP_FAMILIES = [
    "array_ops",
    "control_flow_ops",
    "math_ops",
    "nn_ops",
    "random_ops",
    "resource_variable_ops",
    "training_ops",
]
