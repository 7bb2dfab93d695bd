load("//tools:cc.bzl", "runnel_library", "runnel_test")

runnel_library(
    name = "tables",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    data = ["//plugins/arrow:librunnel_arrow.so"],
    visibility = ["//:__pkg__"],
    deps = [
        "//:runnel",
        "//core/io:file_formats",
        "//core/io:input_file",
        "//core/runtime:plugin_loader",
        "//plugins/arrow:readers",
        "//third_party:re2",
        "//third_party:utf8proc",
    ],
)

runnel_test(
    name = "tables_test",
    srcs = ["tables_test.cc"],
    data = glob(["testdata/*.parquet"]),
    deps = [
        ":tables",
        "//testing:files",
        "//testing:status",
    ],
)
