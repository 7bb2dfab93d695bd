load("//tools:cc.bzl", "runnel_library")

runnel_library(
    name = "lowerings",
    srcs = [
        "array_lowerings.cc",
        "channels_first.cc",
        "fourier.cc",
        "math_lowerings.cc",
        "nn_lowerings.cc",
        "registry.cc",
    ],
    hdrs = [
        "fourier.h",
        "registry.h",
    ],
    visibility = ["//tools/layers:cc_and_above"],
    deps = [
        "//cc/ops",
        "//core/graph:lower",
    ],
    alwayslink = True,
)
