load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:cc_and_above"])

runnel_library(
    name = "importer",
    srcs = glob(
        [
            "*.cc",
            "ops/*.cc",
        ],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob([
        "*.h",
        "ops/*.h",
    ]),
    kind = "small",
    deps = [
        "//cc:scope",
        "//cc/gradients",
        "//cc/lowerings",
        "//cc/ops",
        "//core/io/onnx:stored_model",
    ],
    alwayslink = True,
)

runnel_library(
    name = "exporter",
    srcs = glob(
        ["export/*.cc"],
        exclude = ["export/*_test.cc"],
    ),
    hdrs = glob(["export/*.h"]),
    kind = "small",
    deps = [
        ":importer",
        "//core/graph:inline",
        "//core/io/onnx:files",
    ],
    alwayslink = True,
)

runnel_test(
    name = "export_test",
    size = "medium",
    srcs = glob(["export/*_test.cc"]),
    deps = [
        ":exporter",
        "//testing:files",
        "//testing:onnx_round_trips",
    ],
)

filegroup(
    name = "testdata",
    testonly = True,
    srcs = glob(["testdata/*"]),
)

runnel_test(
    name = "cases_test",
    size = "medium",
    srcs = ["cases_test.cc"],
    data = [":testdata"],
    deps = [
        ":importer",
        "//testing:graphs",
        "//testing:onnx_cases",
    ],
)

runnel_test(
    name = "quantized_test",
    srcs = ["quantized_test.cc"],
    deps = [
        ":importer",
        "//testing:graphs",
    ],
)

runnel_test(
    name = "transformer_fusion_test",
    srcs = ["transformer_fusion_test.cc"],
    deps = [
        ":importer",
        "//testing:graphs",
    ],
)
