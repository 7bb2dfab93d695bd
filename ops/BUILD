load("//tools:cc.bzl", "runnel_library")
load(":families.bzl", "OP_FAMILIES")

package(default_visibility = ["//tools/layers:ops_and_above"])

runnel_library(
    name = "ops",
    deps = [":" + family for family in OP_FAMILIES],
)

runnel_library(
    name = "common",
    srcs = ["common.cc"],
    hdrs = ["common.h"],
    visibility = ["//visibility:private"],
    deps = ["//core/framework:op"],
)

runnel_library(
    name = "window",
    srcs = ["window.cc"],
    hdrs = ["window.h"],
    deps = [
        "//core/base:arithmetic",
        "//core/framework:op",
    ],
)

EXTRA_DEPS = {
    "control_flow_ops": ["//core/graph:loop_shapes"],
    "nn_ops": [":window"],
}

[
    runnel_library(
        name = family,
        srcs = [family + ".cc"],
        deps = [":common"] + EXTRA_DEPS.get(family, []),
        alwayslink = True,
    )
    for family in OP_FAMILIES
]
