load("//tools:cc.bzl", "runnel_test")

exports_files(
    ["extract_code.awk"],
    visibility = ["//docs:__pkg__"],
)

runnel_test(
    name = "docs_tools_test",
    srcs = ["docs_tools_test.cc"],
    data = [
        "check_paths.sh",
        "extract_code.awk",
    ],
    deps = [
        "//testing:files",
        "//testing:process",
    ],
)
