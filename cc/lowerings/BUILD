load("//tools:cc.bzl", "runnel_library")

runnel_library(
    name = "lowerings",
    srcs = [
        "array_lowerings.cc",
        "channels_first.cc",
        "colour.cc",
        "diagonals.cc",
        "fake_quantization.cc",
        "fourier.cc",
        "math_lowerings.cc",
        "nn_lowerings.cc",
        "recurrent.cc",
        "registry.cc",
        "spectrogram.cc",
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
