load("//tools:cc.bzl", "runnel_binary", "runnel_library", "runnel_public_library", "runnel_test")

package(default_visibility = ["//:__pkg__"])

exports_files(["exports.lds"])

runnel_library(
    name = "header",
    hdrs = ["c_api.h"],
)

runnel_library(
    name = "functions",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["c_api.h"],
    ),
    deps = [
        ":header",
        "//cc/models",
        "//core/base:readable_folders",
        "//core/io/graph_def:attr_protos",
    ],
    alwayslink = True,
)

# For programs that include "runnel/c/c_api.h".
runnel_public_library(
    name = "c",
    deps = [
        ":functions",
        "//:images",
    ],
)

# With all of Runnel in it. The package has one that leaves that to librunnel.so.
runnel_binary(
    name = "librunnel_c.so",
    additional_linker_inputs = ["exports.lds"],
    linkopts = [
        "-Wl,-soname,librunnel_c.so",
        "-Wl,--no-undefined",
        "-Wl,--version-script=$(location exports.lds)",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [":c"],
)

runnel_binary(
    name = "print_transcript",
    testonly = True,
    srcs = glob([
        "transcript/*.c",
        "transcript/*.h",
    ]) + [":librunnel_c.so"],
    data = [":librunnel_c.so"],
    deps = [":header"],
)

runnel_test(
    name = "c_api_test",
    srcs = ["c_api_test.cc"],
    data = glob(["testdata/**"]) + [
        "transcript/expected.txt",
        ":print_transcript",
    ],
    deps = [
        ":c",
        "//testing:files",
        "//testing:process",
        "//testing:status",
    ],
)
