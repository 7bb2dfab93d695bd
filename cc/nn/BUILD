load("//tools:cc.bzl", "runnel_library", "runnel_test")

# //kernels:op_coverage_test checks that it names the ops that are left to it.
exports_files(
    ["sequences_test.cc"],
    visibility = ["//kernels:__pkg__"],
)

runnel_library(
    name = "nn",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//cc/gradients",
        "//cc/nn/kernels",
    ],
    kind = "small",
    visibility = ["//tools/layers:cc_and_above"],
    deps = [
        "//cc:freezing",
        "//cc/ops",
    ],
)

runnel_test(
    name = "nn_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//testing:files",
        "//testing:graphs",
        "//testing:instruction_sets",
        "//testing:keras",
    ],
)
