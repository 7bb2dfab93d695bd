load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:io_and_above"])

runnel_library(
    name = "stored_model",
    srcs = [
        "dependencies.cc",
        "stored_tensor.cc",
    ],
    hdrs = [
        "dependencies.h",
        "stored_model.h",
        "stored_tensor.h",
    ],
    implementation_deps = ["//core/base:mapped_file"],
    deps = ["//core/framework:tensor"],
)

runnel_library(
    name = "files",
    srcs = glob([
        "*reader.cc",
        "*writer.cc",
    ]),
    hdrs = ["attribute_type.h"] + glob([
        "*reader.h",
        "*writer.h",
    ]),
    implementation_deps = [
        "//core/base:file",
        "//core/base:mapped_file",
        "//core/base:readable_folders",
        "//core/io:file_formats",
        "//core/io:messages",
        "//core/proto:onnx",
    ],
    kind = "small",
    deps = [":stored_model"],
)

runnel_test(
    name = "reader_test",
    srcs = ["reader_test.cc"],
    deps = [
        ":files",
        "//testing:files",
        "//testing:onnx_text",
        "//testing:status",
    ],
)
