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
    name = "readers",
    srcs = [
        "graph_reader.cc",
        "saved_model_reader.cc",
    ],
    hdrs = [
        "graph_reader.h",
        "saved_model_reader.h",
    ],
    deps = [
        ":attr_protos",
        "//core/io:messages",
        "//core/io:tensor_bundle",
        "//core/proto:saved_model",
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
        ":readers",
        "//core/graph",
    ],
)

runnel_library(
    name = "writers",
    srcs = [
        "graph_writer.cc",
        "model_writer.cc",
    ],
    hdrs = [
        "graph_writer.h",
        "model_writer.h",
        "resource_names.h",
    ],
    deps = [
        ":attr_protos",
        "//core/graph",
        "//core/io:messages",
        "//core/io:tensor_bundle",
        "//core/proto:saved_model",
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
