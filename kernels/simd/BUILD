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
        "//kernels:__subpackages__",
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
        "elementwise.cc",
        "function_loops.cc",
        "scalar_loops.cc",
    ],
    hdrs = [
        "elementwise.h",
        "loop_tables.h",
    ],
    copts = [
        "-ftree-vectorize",
        "-fvect-cost-model=cheap",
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
    deps = [":highway"],
)

runnel_library(
    name = "gemm",
    srcs = [
        "gemm_eigen.cc",
        "gemm_float.cc",
        "gemm_tiles.cc",
    ],
    hdrs = [
        "gemm.h",
        "gemm_float.h",
        "gemm_tiles.h",
    ],
    copts = ["-fwrapv"],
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
        "depthwise_rows.cc",
        "winograd.cc",
    ],
    hdrs = [
        "depthwise_rows.h",
        "winograd.h",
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
