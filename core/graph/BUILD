load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:graph_and_above"])

runnel_library(
    name = "graph",
    srcs = ["graph.cc"],
    hdrs = ["graph.h"],
    deps = [
        "//core/base:shared_array",
        "//core/framework:op",
    ],
)

runnel_library(
    name = "resource_nodes",
    hdrs = ["resource_nodes.h"],
    deps = [":graph"],
)

runnel_library(
    name = "rewriter",
    srcs = ["rewriter.cc"],
    hdrs = ["rewriter.h"],
    deps = [":graph"],
)

runnel_library(
    name = "prune",
    srcs = ["prune.cc"],
    hdrs = ["prune.h"],
    deps = [":rewriter"],
)

runnel_library(
    name = "function_shapes",
    srcs = ["function_shapes.cc"],
    hdrs = ["function_shapes.h"],
    deps = [":rewriter"],
)

runnel_library(
    name = "graph_text",
    srcs = ["graph_text.cc"],
    hdrs = ["graph_text.h"],
    deps = [
        ":prune",
        "//core/framework:tensor_text",
    ],
)

runnel_library(
    name = "task_name",
    srcs = ["task_name.cc"],
    hdrs = ["task_name.h"],
    deps = ["//core/base:errors"],
)

runnel_library(
    name = "freeze",
    srcs = ["freeze.cc"],
    hdrs = ["freeze.h"],
    deps = ["//core/graph:rewriter"],
)

runnel_library(
    name = "inline",
    srcs = ["inline.cc"],
    hdrs = ["inline.h"],
    deps = ["//core/graph:rewriter"],
)

runnel_library(
    name = "intermediates",
    srcs = ["intermediates.cc"],
    hdrs = ["intermediates.h"],
    deps = ["//core/graph:prune"],
    alwayslink = True,
)

runnel_library(
    name = "lower",
    srcs = ["lower.cc"],
    hdrs = ["lower.h"],
    deps = [
        ":inline",
        ":intermediates",
        ":widen",
        "//core/framework:registry",
        "//core/graph:prune",
    ],
)

runnel_library(
    name = "widen",
    srcs = ["widen.cc"],
    hdrs = ["widen.h"],
    deps = [
        "//core/framework:registry",
        "//core/graph",
        "//core/graph:graph_text",
    ],
)

runnel_library(
    name = "deciding_arguments",
    srcs = ["deciding_arguments.cc"],
    hdrs = ["deciding_arguments.h"],
    deps = [":graph"],
)

runnel_library(
    name = "layers",
    srcs = [
        "layers.cc",
        "stages.cc",
    ],
    hdrs = [
        "layers.h",
        "stages.h",
    ],
    deps = [
        ":graph_text",
        ":prune",
        "//core/base:function_ref",
    ],
)
