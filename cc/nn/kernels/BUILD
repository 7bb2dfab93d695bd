load("//tools:cc.bzl", "runnel_library")

runnel_library(
    name = "kernels",
    srcs = [
        "lstm_ops.cc",
        "lstm_rows.cc",
        "lstm_rows.h",
    ],
    visibility = ["//cc/nn:__pkg__"],
    deps = [
        "//cc/gradients:registry",
        "//core/base:arithmetic",
        "//core/framework:kernel",
        "//kernels/simd:elementwise",
        "//kernels/simd:gemm",
        "//kernels/simd:highway",
    ],
    alwayslink = True,
)
