load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//kernels:__subpackages__"])

runnel_library(
    name = "highway",
    hdrs = [
        "targets.h",
        "vector_math-inl.h",
    ],
    deps = ["//third_party:highway"],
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
    srcs = ["fused_rows.cc"],
    hdrs = ["fused_rows.h"],
    deps = [":highway"],
)

runnel_library(
    name = "gemm",
    srcs = [
        "gemm_eigen.cc",
        "gemm_float.cc",
    ],
    hdrs = ["gemm.h"],
    copts = ["-fwrapv"],
    deps = [
        ":highway",
        "//third_party:eigen",
    ],
)
