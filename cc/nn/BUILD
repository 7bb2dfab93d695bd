load("//tools:cc.bzl", "runnel_library", "runnel_test")

runnel_library(
    name = "nn",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    # They only call ops, and optimizing them for speed would double the time to compile them.
    copts = ["-Os"],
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
