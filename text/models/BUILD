load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:text_and_above"])

runnel_library(
    name = "models",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//cc/onnx:importer",
        "//core/base:mapped_file",
        "//core/io/safetensors",
        "//text/kernels",
    ],
    kind = "small",
    deps = ["//cc/nn"],
)

runnel_test(
    name = "models_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":models",
        "//cc/safetensors",
        "//testing:graphs",
        "//testing:instruction_sets",
        "//text:test_folders",
        "//text/kernels",
    ],
)
