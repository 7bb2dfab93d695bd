load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//kernels:__subpackages__"])

runnel_library(
    name = "highway",
    hdrs = [
        "post_ops.h",
        "post_ops-inl.h",
        "targets.h",
        "vector_math-inl.h",
    ],
    visibility = [
        "//cc/nn/kernels:__pkg__",
        "//kernels:__subpackages__",
        "//text/kernels:__pkg__",
        "//trees:__pkg__",
    ],
    deps = [
        "//core/base:dcheck",
        "//third_party:highway",
    ],
)

runnel_library(
    name = "elementwise",
    srcs = [
        "arithmetic_loops.cc",
        "chains.cc",
        "elementwise.cc",
        "function_loops.cc",
        "quantization_loops.cc",
        "scalar_loops.cc",
    ],
    hdrs = [
        "chains.h",
        "elementwise.h",
        "functions-inl.h",
        "loop_tables.h",
    ],
    copts = [
        "-ftree-vectorize",
        "-fvect-cost-model=cheap",
    ],
    visibility = [
        "//cc/nn/kernels:__pkg__",
        "//kernels:__subpackages__",
    ],
    deps = [
        ":highway",
        "//core/framework:tensor",
    ],
)

runnel_library(
    name = "fused_rows",
    srcs = [
        "fused_rows.cc",
        "optimizer_rows.cc",
    ],
    hdrs = [
        "fused_rows.h",
        "optimizer_rows.h",
    ],
    deps = [
        ":highway",
        "//core/base:arithmetic",
    ],
)

runnel_library(
    name = "gemm",
    srcs = [
        "block_steps.cc",
        "gemm_eigen.cc",
        "gemm_float.cc",
        "gemm_tiles.cc",
    ],
    hdrs = [
        "block_steps.h",
        "gemm.h",
        "gemm_float.h",
        "gemm_tiles.h",
    ],
    copts = ["-fwrapv"],
    visibility = [
        "//cc/nn/kernels:__pkg__",
        "//kernels:__subpackages__",
    ],
    deps = [
        ":highway",
        "//core/base:arithmetic",
        "//core/base:function_ref",
        "//third_party:eigen",
    ],
)

runnel_library(
    name = "convolution",
    srcs = [
        "chunked_products.cc",
        "depthwise_rows.cc",
        "winograd.cc",
    ],
    hdrs = [
        "chunked_products.h",
        "depthwise_rows.h",
        "lookahead.h",
        "winograd.h",
        "winograd_points-inl.h",
    ],
    deps = [
        ":highway",
        "//core/base:arithmetic",
    ],
)

runnel_library(
    name = "pooling",
    srcs = ["pooling_rows.cc"],
    hdrs = ["pooling_rows.h"],
    deps = [":highway"],
)

runnel_library(
    name = "int8",
    srcs = [
        "int8_bands.cc",
        "int8_depthwise.cc",
        "int8_rows.cc",
        "int8_tiles.cc",
    ],
    hdrs = [
        "int8_bands.h",
        "int8_depthwise.h",
        "int8_rows.h",
        "int8_tiles.h",
    ],
    # So that every instruction set gives the same bits, as the ops would one by one.
    copts = ["-ffp-contract=off"],
    visibility = [
        "//compiler:__pkg__",
        "//kernels:__subpackages__",
    ],
    deps = [
        ":highway",
        "//core/base:arithmetic",
    ],
)

runnel_library(
    name = "quantized_rows",
    srcs = ["quantized_rows.cc"],
    hdrs = ["quantized_rows.h"],
    deps = [":highway"],
)
