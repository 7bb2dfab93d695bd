load("//tools:cc.bzl", "runnel_library", "runnel_test")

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
    name = "model_folder",
    srcs = ["model_folder.cc"],
    hdrs = ["model_folder.h"],
    kind = "small",
    deps = [
        "//core/base:readable_folders",
        "//core/io:tensor_bundle",
    ],
)

runnel_library(
    name = "readers",
    srcs = [
        "custom_gradients.cc",
        "graph_reader.cc",
        "needed_state.cc",
        "saved_model_reader.cc",
    ],
    hdrs = [
        "custom_gradients.h",
        "graph_reader.h",
        "needed_state.h",
        "saved_model_reader.h",
    ],
    deps = [
        ":attr_protos",
        ":model_folder",
        "//core/io:file_formats",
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
    ],
    deps = [
        ":attr_protos",
        ":model_folder",
        ":readers",
        "//core/graph:resource_nodes",
        "//core/graph:rewriter",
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

runnel_test(
    name = "model_folder_test",
    size = "medium",
    srcs = ["model_folder_test.cc"],
    deps = [
        ":model_folder",
        "//testing:files",
        "//testing:status",
    ],
)
