load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:io_and_above"])

runnel_library(
    name = "source_graph",
    srcs = ["source_graph.cc"],
    hdrs = ["source_graph.h"],
    deps = ["//core/framework:op"],
)

runnel_library(
    name = "attr_protos",
    srcs = ["attr_protos.cc"],
    hdrs = ["attr_protos.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":source_graph",
        "//core/base:function_ref",
        "//core/io:tensor_proto",
        "//core/proto:graph",
    ],
)

runnel_library(
    name = "importer",
    srcs = [
        "importer.cc",
        "legacy_branches.cc",
        "legacy_loops.cc",
        "legacy_references.cc",
    ],
    hdrs = [
        "importer.h",
        "legacy.h",
    ],
    deps = [
        ":graph_reader",
        "//core/graph",
    ],
)

runnel_library(
    name = "program_codec",
    srcs = ["program_codec.cc"],
    hdrs = ["program_codec.h"],
    kind = "small",
    deps = [
        ":attr_protos",
        "//core/graph",
        "//core/io:messages",
        "//core/proto:program",
    ],
)

runnel_library(
    name = "graph_reader",
    srcs = [
        "custom_gradients.cc",
        "graph_reader.cc",
    ],
    hdrs = [
        "custom_gradients.h",
        "graph_reader.h",
    ],
    deps = [
        ":attr_protos",
        "//core/base:file",
        "//core/io:file_formats",
        "//core/io:messages",
    ],
)

runnel_library(
    name = "graph_writer",
    srcs = ["graph_writer.cc"],
    hdrs = ["graph_writer.h"],
    deps = [
        ":attr_protos",
        ":graph_reader",
        "//core/graph:resource_nodes",
        "//core/graph:rewriter",
    ],
)
