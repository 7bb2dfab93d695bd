load("//tools:cc.bzl", "runnel_library", "runnel_test")

runnel_library(
    name = "models",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    implementation_deps = ["//kernels:list"],
    visibility = ["//tools/layers:cc_and_above"],
    deps = [
        "//cc:function",
        "//cc:session",
        "//cc/onnx:exporter",
        "//cc/onnx:importer",
        "//core/base:readable_folders",
        "//core/graph:freeze",
        "//core/graph:inline",
        "//core/io:file_formats",
        "//core/io/graph_def:importer",
        "//core/io/onnx:files",
        "//core/io/saved_model:reader",
        "//core/io/saved_model:writer",
    ],
)

filegroup(
    name = "testdata",
    testonly = True,
    srcs = glob(["testdata/**"]),
    visibility = ["//tools/layers:cc_and_above"],
)

runnel_test(
    name = "models_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    data = [":testdata"],
    deps = [
        "//core/io/npy",
        "//testing:files",
        "//testing:graphs",
        "//testing:onnx_text",
    ],
)
