load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:io_and_above"])

runnel_library(
    name = "model_folder",
    srcs = ["model_folder.cc"],
    hdrs = ["model_folder.h"],
    kind = "small",
    deps = [
        "//core/base:readable_folders",
        "//core/io/checkpoint:tensor_bundle",
    ],
)

runnel_library(
    name = "reader",
    srcs = [
        "custom_gradients.cc",
        "cut.cc",
        "needed_state.cc",
        "saved_model_reader.cc",
    ],
    hdrs = [
        "custom_gradients.h",
        "cut.h",
        "needed_state.h",
        "saved_model_reader.h",
    ],
    deps = [
        ":model_folder",
        "//core/io:file_formats",
        "//core/io/graph_def:attr_protos",
        "//core/io/graph_def:graph_reader",
        "//core/proto:saved_model",
    ],
)

runnel_library(
    name = "writer",
    srcs = ["model_writer.cc"],
    hdrs = ["model_writer.h"],
    deps = [
        ":model_folder",
        "//core/graph:rewriter",
        "//core/io/graph_def:graph_writer",
        "//core/proto:saved_model",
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
