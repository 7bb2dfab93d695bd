load("//tools:cc.bzl", "runnel_library", "runnel_test")

runnel_library(
    name = "tables",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    data = ["//adapters/arrow:librunnel_arrow.so"],
    visibility = ["//:__pkg__"],
    deps = [
        "//adapters/arrow:readers",
        "//core/base:file",
        "//core/io:file_formats",
        "//core/io:input_file",
        "//core/runtime/plugins:plugin_loader",
        "//third_party:re2",
        "//third_party:utf8proc",
        "//trees",
    ],
)

runnel_test(
    name = "tables_test",
    srcs = ["tables_test.cc"],
    data = glob(["testdata/*.parquet"]),
    deps = [
        "//:tables",
        "//testing:files",
        "//testing:status",
    ],
)
