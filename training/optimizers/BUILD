load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:training_and_above"])

runnel_library(
    name = "optimizers",
    srcs = [
        "clipping.cc",
        "optimizer.cc",
        "optimizers.cc",
        "schedules.cc",
    ],
    hdrs = [
        "clipping.h",
        "optimizer.h",
        "optimizers.h",
        "schedules.h",
    ],
    deps = [
        "//cc:variables",
        "//cc/gradients",
    ],
)

filegroup(
    name = "tests",
    testonly = True,
    srcs = glob(["*_test.cc"]),
)
