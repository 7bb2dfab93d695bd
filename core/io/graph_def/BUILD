load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:io_and_above"])

runnel_library(
    name = "source_graph",
    srcs = ["source_graph.cc"],
    hdrs = [
        "source_graph.h",
        "source_ops.h",
    ],
    deps = ["//core/framework:op"],
)

runnel_library(
    name = "attr_protos",
    srcs = ["attr_protos.cc"],
    hdrs = [
        "attr_protos.h",
        "dialect.h",
    ],
    visibility = [
        "//c:__pkg__",
        "//core/io/saved_model:__pkg__",
    ],
    deps = [
        ":source_graph",
        "//core/base:function_ref",
        "//core/io:tensor_proto",
        "//core/proto:graph",
    ],
)

runnel_library(
    name = "graph_reader",
    srcs = ["graph_reader.cc"],
    hdrs = ["graph_reader.h"],
    deps = [
        ":attr_protos",
        "//core/io:messages",
    ],
)

runnel_library(
    name = "importer",
    srcs = [
        "importer.cc",
        "legacy_aliases.cc",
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
    name = "graph_writer",
    srcs = [
        "graph_writer.cc",
        "tensorflow_form.cc",
    ],
    hdrs = [
        "graph_writer.h",
        "tensorflow_form.h",
    ],
    deps = [
        ":attr_protos",
        "//core/graph:resource_nodes",
        "//core/io:messages",
    ],
)

runnel_test(
    name = "verbatim_test",
    srcs = ["verbatim_test.cc"],
    deps = [
        ":graph_writer",
        ":importer",
        "//core/io:messages",
        "//testing:status",
    ],
)
