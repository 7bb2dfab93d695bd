load("//tools:cc.bzl", "runnel_library")
load(":families.bzl", "OP_FAMILIES")

package(default_visibility = ["//tools/layers:ops_and_above"])

UNWRAPPED = [
    "fused_ops",
    "legacy_ops",
    "quantization_ops",
    "transfer_ops",
]

runnel_library(
    name = "ops",
    deps = [":" + family for family in OP_FAMILIES] + [":" + family for family in UNWRAPPED],
)

runnel_library(
    name = "common",
    srcs = ["common.cc"],
    hdrs = ["common.h"],
    visibility = ["//visibility:private"],
    deps = ["//core/framework:op"],
)

# What shape functions share with kernels.
[
    runnel_library(
        name = name,
        srcs = [name + ".cc"],
        hdrs = [name + ".h"],
        deps = [
            "//core/base:arithmetic",
            "//core/framework:op",
        ],
    )
    for name in [
        "einsum",
        "slicing",
        "window",
    ]
]

EXTRA_DEPS = {
    "array_ops": [":slicing"],
    "control_flow_ops": ["//core/graph:function_shapes"],
    "math_ops": [":einsum"],
    "nn_ops": [":window"],
    "quantization_ops": [":window"],
}

[
    runnel_library(
        name = family,
        srcs = glob(
            [
                family + ".cc",
                family.removesuffix("_ops") + "/*.cc",
            ],
            allow_empty = True,
        ),
        deps = [":common"] + EXTRA_DEPS.get(family, []),
        alwayslink = True,
    )
    for family in OP_FAMILIES + UNWRAPPED
]
