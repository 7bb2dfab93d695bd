load("//tools:cc.bzl", "runnel_library", "runnel_test")

runnel_library(
    name = "nn",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    kind = "small",
    visibility = ["//tools/layers:cc_and_above"],
    deps = ["//cc/ops"],
)

runnel_test(
    name = "nn_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//testing:files",
        "//testing:graphs",
        "//testing:keras",
    ],
)
