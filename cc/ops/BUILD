load("//:defs.bzl", "runnel_gen_op_wrappers_cc")
load("//ops:families.bzl", "OP_FAMILIES")
load("//tools:cc.bzl", "include_prefix", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:cc_and_above"])

runnel_library(
    name = "ops",
    deps = [":" + family for family in OP_FAMILIES] + [
        ":const",
        ":control_flow",
    ],
)

[
    runnel_gen_op_wrappers_cc(
        name = family,
        include_internal_ops = family == "resource_variable_ops",
        include_prefix = include_prefix(),
        op_lib_names = ["//ops:" + family],
    )
    for family in OP_FAMILIES
]

runnel_library(
    name = "const",
    hdrs = ["const.h"],
    deps = ["//cc:scope"],
)

runnel_library(
    name = "control_flow",
    srcs = ["control_flow.cc"],
    hdrs = ["control_flow.h"],
    deps = [
        "//cc:scope",
        "//ops:control_flow_ops",
    ],
)

runnel_test(
    name = "control_flow_test",
    srcs = ["control_flow_test.cc"],
    deps = ["//testing:graphs"],
)
