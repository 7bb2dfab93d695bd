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
    name = "messages",
    srcs = ["messages.cc"],
    hdrs = ["messages.h"],
    implementation_deps = [":text_errors"],
    deps = [
        "//core/base:errors",
        "//third_party:protobuf",
    ],
)

runnel_library(
    name = "text_errors",
    hdrs = ["text_errors.h"],
    deps = ["//third_party:protobuf"],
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

runnel_test(
    name = "file_formats_test",
    srcs = ["file_formats_test.cc"],
    deps = [
        ":file_formats",
        "//core/io/checkpoint:tensor_bundle",
        "//core/io/idx",
        "//core/io/npy",
        "//core/io/tfrecord:records",
        "//testing:files",
        "//testing:status",
    ],
)
