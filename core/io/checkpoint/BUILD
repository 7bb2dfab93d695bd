load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:io_and_above"])

runnel_library(
    name = "table",
    srcs = ["table.cc"],
    hdrs = ["table.h"],
    deps = [
        "//core/base:errors",
        "//core/base:function_ref",
        "//core/io:coding",
        "//third_party:snappy",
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
    implementation_deps = ["//core/io:file_formats"],
    deps = [
        ":table",
        "//core/base:file",
        "//core/framework:tensor",
        "//core/io:tensor_proto",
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
        ":tensor_bundle",
        "//core/io:messages",
        "//core/proto:checkpoint_state",
    ],
)

runnel_test(
    name = "checkpoint_test",
    size = "medium",
    srcs = [
        "checkpoint_folder_test.cc",
        "tensor_bundle_test.cc",
    ],
    data = [":testdata"],
    linkopts = ["-Wl,--wrap=write,--wrap=fsync,--wrap=rename,--wrap=unlink"],
    deps = [
        ":checkpoint_folder",
        ":table",
        ":tensor_bundle",
        "//core/proto:tensor_bundle",
        "//testing:files",
        "//testing:graphs",
    ],
)

filegroup(
    name = "testdata",
    testonly = True,
    srcs = glob(["testdata/*"]),
)
