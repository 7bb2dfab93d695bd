load("//tools:cc.bzl", "runnel_library", "runnel_test")

# Each file of kernels, with what it needs besides :support.
KERNELS = {
    "cast": [],
    "control_flow": [
        "//core/compiler:lower",
        "//core/runtime:executor",
    ],
    "convolution": [
        "//kernels/simd:gemm",
        "//ops:window",
    ],
    "copy": [],
    "elementwise": [],
    "matmul": ["//kernels/simd:gemm"],
    "pooling": [
        "//kernels/simd:fused_rows",
        "//ops:window",
    ],
    "random": [],
    "reduction": [],
    "resource_variable": [
        ":gather",
        ":variable_update",
    ],
    "softmax": ["//kernels/simd:fused_rows"],
    "training": [
        ":variable_update",
        "//kernels/simd:fused_rows",
    ],
}

runnel_library(
    name = "kernels",
    visibility = ["//tools/layers:kernels_and_above"],
    deps = [":" + name for name in KERNELS] + [
        ":gather",
        "//ops",
    ],
)

[
    runnel_library(
        name = name,
        srcs = [name + ".cc"],
        copts = ["-fvect-cost-model=cheap"],
        deps = deps + [":support"],
        alwayslink = True,
    )
    for name, deps in KERNELS.items()
]

runnel_library(
    name = "gather",
    srcs = ["gather.cc"],
    hdrs = ["gather.h"],
    deps = [":support"],
    alwayslink = True,
)

runnel_library(
    name = "support",
    srcs = [
        "broadcast_iterator.cc",
        "indices.cc",
        "typed_kernel.cc",
    ],
    hdrs = [
        "axis_split.h",
        "broadcast_iterator.h",
        "indices.h",
        "typed_kernel.h",
    ],
    deps = [
        "//core/base:arithmetic",
        "//core/framework:kernel",
        "//kernels/simd:elementwise",
    ],
)

runnel_library(
    name = "variable_update",
    srcs = ["variable_update.cc"],
    hdrs = ["variable_update.h"],
    deps = [
        "//core/framework:kernel",
        "//core/runtime:resources",
    ],
)

runnel_test(
    name = "kernels_test",
    size = "medium",
    srcs = [
        "ops_test.cc",
        "reference_test.cc",
    ],
    deps = [
        "//core/compiler:lower",
        "//core/framework:kernel",
        "//testing:graphs",
        "//third_party:highway",
    ],
)
