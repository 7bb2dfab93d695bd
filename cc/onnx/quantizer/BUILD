load("//tools:cc.bzl", "runnel_library", "runnel_test")

# The loops over every weight and every activation.
NUMERICS = [
    "graph_index",
    "statistics",
    "weights",
]

runnel_library(
    name = "numerics",
    srcs = [name + ".cc" for name in NUMERICS],
    hdrs = [name + ".h" for name in NUMERICS] + ["network.h"],
    deps = [
        "//cc/onnx:exporter",
        "//core/base:mapped_file",
    ],
)

runnel_library(
    name = "quantizer",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"] + [name + ".cc" for name in NUMERICS],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["network.h"] + [name + ".h" for name in NUMERICS],
    ),
    kind = "small",
    visibility = ["//tools/layers:cc_and_above"],
    deps = [
        ":numerics",
        "//cc/models",
    ],
)

runnel_test(
    name = "quantize_test",
    srcs = ["quantize_test.cc"],
    data = ["//cli:runnel"],
    deps = [
        ":quantizer",
        "//core/io/npy",
        "//testing:files",
        "//testing:graphs",
        "//testing:process",
        "//third_party:nlohmann_json",
    ],
)
