load("//tools:proto.bzl", "runnel_proto_library")

package(default_visibility = [
    "//core/distributed:__pkg__",
    "//core/io:__subpackages__",
    "//fuzz:__pkg__",
    "//serving:__subpackages__",
    "//testing:__pkg__",
    "//trees:__pkg__",
])

# Each file, with those that it imports, directly or not.
IMPORTS = {
    "checkpoint_state": [],
    "event": ["tensor"],
    "example": [],
    "forest": [],
    "graph": ["tensor"],
    "onnx": [],
    "saved_model": [
        "graph",
        "tensor",
    ],
    "serving": [
        "graph",
        "saved_model",
        "tensor",
    ],
    "tensor": [],
    "tensor_bundle": ["tensor"],
    "tree_ensemble": [],
    "worker": ["tensor"],
}

[
    runnel_proto_library(
        name = name,
        imports = imports,
    )
    for name, imports in IMPORTS.items()
]
