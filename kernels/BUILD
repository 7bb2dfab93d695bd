load("//tools:cc.bzl", "runnel_library", "runnel_test")

# Each family of kernels, named as its ops are in //ops, with what it needs besides :support.
FOLDERS = {
    "array": ["//ops:slicing"],
    "boosted_trees": [
        ":lookup",
        "//core/io/tree_ensemble",
    ],
    "collective": ["//core/distributed:ranks"],
    "control_flow": [
        "//core/framework:tensor_text",
        "//core/graph:function_shapes",
        "//core/graph:lower",
        "//core/runtime:executor",
    ],
    "fused": [
        ":nn",
        "//core/base:dcheck",
        "//core/graph:lower",
        "//core/runtime:executor",
        "//core/runtime/plugins:plugin_loader",
        "//kernels/simd:convolution",
        "//kernels/simd:int8",
        "//kernels/simd:gemm",
        "//ops:window",
    ],
    "image": [],
    "io": [
        "//core/base:readable_folders",
        "//core/io/checkpoint:tensor_bundle",
        "//core/io/tfrecord:example",
    ],
    "linalg": ["//third_party:eigen"],
    "list": [],
    "lookup": [
        "//core/base:file",
        "//core/base:readable_folders",
    ],
    "math": [
        "//kernels/simd:gemm",
        "//ops:einsum",
    ],
    "nn": [
        "//kernels/simd:gemm",
        "//kernels/simd:pooling",
        "//ops:window",
    ],
    "quantization": [
        ":fused",
        "//kernels/simd:gemm",
        "//kernels/simd:quantized_rows",
        "//ops:window",
    ],
    "random": ["//core/runtime:random_streams"],
    "resource_variable": [],
    "signal": ["//core/framework:complex"],
    "sparse": [":string"],
    "string": [
        "//core/framework:tensor_text",
        "//third_party:re2",
        "//third_party:utf8proc",
    ],
    "training": [],
    "transfer": ["//core/distributed:rendezvous"],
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
        visibility = {
            # Text's kernels share out their work in the same way.
            "fused": ["//text/kernels:__pkg__"],
            # A Model's sequences are tensor lists.
            "list": ["//cc/models:__pkg__"],
        }.get(folder),
        deps = deps + [":support"],
        alwayslink = True,
    )
    for folder, deps in FOLDERS.items()
]

runnel_library(
    name = "support",
    srcs = glob(["support/*.cc"]),
    hdrs = glob(["support/*.h"]),
    copts = ["-fno-strict-aliasing"],
    deps = [
        "//core/base:arithmetic",
        "//core/framework:kernel",
        "//core/graph:widen",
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
        "sampling_test.cc",
        "tabular_ops_test.cc",
        "unrecorded_inputs_test.cc",
        "unrecorded_ops_test.cc",
    ],
    deps = [
        "//core/framework:kernel",
        "//core/graph:lower",
        "//core/io/tree_ensemble",
        "//testing:files",
        "//testing:graphs",
        "//testing:instruction_sets",
    ],
)

runnel_test(
    name = "tensorflow_test",
    size = "medium",
    srcs = ["tensorflow_test.cc"],
    data = [":testdata"],
    deps = [
        "//:images",
        "//testing:graphs",
        "//testing:op_cases",
    ],
)

runnel_test(
    name = "op_coverage_test",
    srcs = ["op_coverage_test.cc"],
    data = [
        "boosted_trees_test.cc",
        "quantized_ops_test.cc",
        "sampling_test.cc",
        "tabular_ops_test.cc",
        "unrecorded_inputs_test.cc",
        "unrecorded_ops_test.cc",
        ":testdata",
        "//cc:session/callable_test.cc",
        "//cc/nn:sequences_test.cc",
        "//compiler:claims_test.cc",
        "//compiler:convolutions_test.cc",
        "//compiler:fused_kernels_test.cc",
        "//compiler:int8_passes_test.cc",
        "//compiler:joined_steps_test.cc",
        "//compiler:passes_test.cc",
        "//training/distributed:on_each_rank.cc",
    ],
    deps = [
        "//:runnel",
        "//core/framework:kernel",
        "//testing:files",
        "//testing:op_cases",
    ],
)

filegroup(
    name = "testdata",
    testonly = True,
    srcs = glob(["testdata/**"]),
    visibility = ["//fuzz:__pkg__"],
)

runnel_test(
    name = "int8_test",
    srcs = [
        "int8_test.cc",
        "quantized_ops_test.cc",
    ],
    deps = [
        ":fused",
        "//kernels/simd:int8",
        "//testing:graphs",
        "//testing:instruction_sets",
    ],
)
