"""The families of ops. Each is wrapped in //cc/ops:NAME, and defined in NAME.cc or a folder here."""

OP_FAMILIES = [
    "array_ops",
    "boosted_trees_ops",
    "collective_ops",
    "control_flow_ops",
    "image_ops",
    "io_ops",
    "linalg_ops",
    "list_ops",
    "lookup_ops",
    "math_ops",
    "nn_ops",
    "random_ops",
    "resource_variable_ops",
    "signal_ops",
    "sparse_ops",
    "string_ops",
    "training_ops",
]
