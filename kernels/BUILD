load("//tools:cc.bzl", "runnel_library", "runnel_test")

# Each folder of kernels, with what it needs besides :support.
FOLDERS = {
    "array": ["//ops:slicing"],
    "control": [
        "//core/runtime:ranks",
        "//core/compiler:lower",
        "//core/framework:tensor_text",
        "//core/graph:function_shapes",
        "//core/runtime:executor",
        "//core/runtime:rendezvous",
    ],
    "fused": [
        ":nn",
        "//core/compiler:lower",
        "//core/runtime:executor",
        "//kernels/simd:convolution",
        "//kernels/simd:gemm",
        "//ops:window",
    ],
    "image": [],
    "math": [
        "//kernels/simd:gemm",
        "//ops:einsum",
        "//third_party:eigen",
    ],
    "nn": [
        "//kernels/simd:gemm",
        "//kernels/simd:pooling",
        "//ops:window",
    ],
    "sparse": [":text"],
    "state": [
        "//core/base:readable_folders",
        "//core/io:tensor_bundle",
        "//core/runtime:random_streams",
    ],
    "text": [
        "//core/framework:tensor_text",
        "//core/io:example",
        "//third_party:re2",
        "//third_party:utf8proc",
    ],
    "trees": [
        ":state",
        "//core/io:tree_ensemble",
    ],
}

runnel_library(
    name = "kernels",
    visibility = ["//tools/layers:kernels_and_above"],
    deps = [":" + folder for folder in FOLDERS] + ["//ops"],
)

[
    runnel_library(
        name = folder,
        srcs = glob([folder + "/*.cc"]),
        hdrs = glob(
            [folder + "/*.h"],
            allow_empty = True,
        ),
        kind = "kernels",
        deps = deps + [":support"],
        alwayslink = True,
    )
    for folder, deps in FOLDERS.items()
]

runnel_library(
    name = "support",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = ["-fno-strict-aliasing"],
    deps = [
        "//core/base:arithmetic",
        "//core/compiler:widen",
        "//core/framework:kernel",
        "//core/runtime:resources",
        "//kernels/simd:elementwise",
        "//kernels/simd:fused_rows",
    ],
)

runnel_test(
    name = "kernels_test",
    size = "medium",
    srcs = [
        "boosted_trees_test.cc",
        "large_inputs_test.cc",
        "ops_test.cc",
        "reference_test.cc",
    ],
    deps = [
        "//core/compiler:lower",
        "//core/framework:kernel",
        "//core/io:tree_ensemble",
        "//testing:graphs",
        "//third_party:highway",
    ],
)

runnel_test(
    name = "tensorflow_test",
    size = "medium",
    srcs = ["tensorflow_test.cc"],
    data = [":testdata"],
    deps = [
        "//testing:graphs",
        "//testing:op_cases",
    ],
)

filegroup(
    name = "testdata",
    testonly = True,
    srcs = glob(["testdata/**"]),
    visibility = ["//fuzz:__pkg__"],
)
