load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:io_and_above"])

runnel_library(
    name = "coding",
    srcs = ["coding.cc"],
    hdrs = ["coding.h"],
    deps = [
        "//third_party:crc32c",
        "//third_party:protobuf",
    ],
)

runnel_library(
    name = "file_formats",
    srcs = ["file_formats.cc"],
    hdrs = ["file_formats.h"],
    implementation_deps = [
        ":coding",
        "//core/base:file",
    ],
    deps = ["//core/base:errors"],
)

runnel_library(
    name = "table",
    srcs = ["table.cc"],
    hdrs = ["table.h"],
    deps = [
        ":coding",
        "//core/base:errors",
        "//core/base:function_ref",
        "//third_party:snappy",
    ],
)

runnel_library(
    name = "messages",
    srcs = ["messages.cc"],
    hdrs = ["messages.h"],
    deps = [
        "//core/base:errors",
        "//third_party:protobuf",
    ],
)

runnel_library(
    name = "tensor_proto",
    srcs = ["tensor_proto.cc"],
    hdrs = ["tensor_proto.h"],
    deps = [
        "//core/framework:tensor",
        "//core/proto:tensor",
    ],
)

runnel_library(
    name = "example",
    srcs = ["example.cc"],
    hdrs = ["example.h"],
    deps = [
        "//core/framework:tensor",
        "//core/proto:example",
    ],
)

runnel_library(
    name = "npy",
    srcs = ["npy.cc"],
    hdrs = ["npy.h"],
    implementation_deps = [":file_formats"],
    deps = [
        "//core/base:arithmetic",
        "//core/base:file",
        "//core/framework:tensor",
        "//third_party:re2",
        "//third_party:utf8proc",
    ],
)

runnel_library(
    name = "tensor_bundle",
    srcs = [
        "string_tensor.cc",
        "tensor_bundle.cc",
        "tensor_slices.cc",
    ],
    hdrs = [
        "string_tensor.h",
        "tensor_bundle.h",
        "tensor_slices.h",
    ],
    implementation_deps = [":file_formats"],
    deps = [
        ":table",
        ":tensor_proto",
        "//core/base:file",
        "//core/framework:tensor",
        "//core/proto:tensor_bundle",
    ],
)

runnel_library(
    name = "checkpoint_folder",
    srcs = [
        "checkpoint_folder.cc",
        "checkpoint_state.cc",
    ],
    hdrs = [
        "checkpoint_folder.h",
        "checkpoint_state.h",
    ],
    deps = [
        ":messages",
        ":tensor_bundle",
        "//core/proto:checkpoint_state",
    ],
)

runnel_library(
    name = "input_file",
    srcs = ["input_file.cc"],
    hdrs = ["input_file.h"],
    implementation_deps = ["//core/base:memory_budget"],
    deps = [
        ":file_formats",
        "//core/base:file",
        "//third_party:zlib",
    ],
)

runnel_library(
    name = "records",
    srcs = ["records.cc"],
    hdrs = ["records.h"],
    deps = [
        ":coding",
        ":input_file",
    ],
)

runnel_library(
    name = "idx",
    srcs = ["idx.cc"],
    hdrs = ["idx.h"],
    deps = [
        ":input_file",
        "//core/framework:tensor",
    ],
)

runnel_library(
    name = "events",
    srcs = [
        "event_reader.cc",
        "event_writer.cc",
    ],
    hdrs = [
        "event_reader.h",
        "event_writer.h",
    ],
    deps = [
        ":messages",
        ":records",
        ":tensor_proto",
        "//core/proto:event",
    ],
)

runnel_library(
    name = "tree_ensemble",
    srcs = ["tree_ensemble.cc"],
    hdrs = ["tree_ensemble.h"],
    deps = [
        ":messages",
        "//core/proto:tree_ensemble",
    ],
)

runnel_library(
    name = "stored_forest",
    srcs = ["stored_forest.cc"],
    hdrs = [
        "column_format.h",
        "stored_forest.h",
    ],
    deps = [
        ":messages",
        "//core/proto:forest",
    ],
)

runnel_test(
    name = "tensor_bundle_test",
    srcs = ["tensor_bundle_test.cc"],
    data = [":testdata"],
    deps = [
        ":tensor_bundle",
        "//core/proto:tensor_bundle",
        "//testing:files",
        "//testing:graphs",
    ],
)

runnel_test(
    name = "checkpoint_folder_test",
    size = "medium",
    srcs = ["checkpoint_folder_test.cc"],
    linkopts = ["-Wl,--wrap=write,--wrap=fsync,--wrap=rename,--wrap=unlink"],
    deps = [
        ":checkpoint_folder",
        "//testing:files",
        "//testing:graphs",
    ],
)

runnel_test(
    name = "npy_test",
    srcs = [
        "file_formats_test.cc",
        "npy_test.cc",
    ],
    data = [":testdata"],
    deps = [
        ":idx",
        ":npy",
        ":records",
        ":tensor_bundle",
        "//testing:files",
        "//testing:graphs",
    ],
)

filegroup(
    name = "testdata",
    testonly = True,
    srcs = glob(["testdata/**"]),
)
