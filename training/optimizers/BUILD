load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:training_and_above"])

runnel_library(
    name = "optimizers",
    srcs = [
        "accumulation.cc",
        "checks.cc",
        "clipping.cc",
        "model_weights.cc",
        "monitors.cc",
        "optimizer.cc",
        "optimizers.cc",
        "schedules.cc",
        "weight_copies.cc",
    ],
    hdrs = [
        "accumulation.h",
        "checks.h",
        "clipping.h",
        "model_weights.h",
        "monitor_state.h",
        "monitors.h",
        "optimizer.h",
        "optimizers.h",
        "schedules.h",
        "weight_copies.h",
    ],
    implementation_deps = ["//cc:freezing"],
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
