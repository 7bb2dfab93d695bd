load("//tools:cc.bzl", "runnel_library", "runnel_test")

runnel_library(
    name = "passes",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//tools/layers:passes_and_above"],
    deps = [
        "//core/compiler:pipeline",
        "//core/graph:function_shapes",
        "//kernels",
    ],
)

runnel_test(
    name = "passes_test",
    size = "medium",
    srcs = [
        "dump_test.cc",
        "exactness_test.cc",
        "passes_test.cc",
        "random_graphs_test.cc",
    ],
    deps = [
        ":passes",
        "//testing:files",
        "//testing:graphs",
        "//third_party:highway",
    ],
)

runnel_test(
    name = "memory_test",
    size = "medium",
    srcs = ["memory_test.cc"],
    deps = ["//testing:graphs"],
)
