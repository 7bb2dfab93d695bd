load("//:defs.bzl", "runnel_gen_op_wrappers_cc")
load("//tools:cc.bzl", "runnel_library", "runnel_public_library", "runnel_test")
load("//tools/toolchains:pinned.bzl", "public_library")

runnel_library(
    name = "wrapper_writer",
    srcs = [
        "cc_syntax.cc",
        "wrapper_writer.cc",
    ],
    hdrs = [
        "cc_syntax.h",
        "wrapper_writer.h",
    ],
    deps = ["//core/framework:op"],
)

# The macro needs these two wherever it is called. They are not for direct use.

runnel_public_library(
    name = "internal_main",
    srcs = ["main.cc"],
    deps = [
        ":wrapper_writer",
        "//core/base:file",
    ],
)

public_library(
    name = "internal_runtime",
    actual = "//cc:scope",
)

runnel_library(
    name = "test_ops",
    testonly = True,
    srcs = ["test_ops.cc"],
    deps = ["//:runnel"],
    alwayslink = True,
)

runnel_gen_op_wrappers_cc(
    name = "test_wrappers",
    testonly = True,
    op_lib_names = [":test_ops"],
)

runnel_test(
    name = "wrappers_test",
    srcs = ["wrappers_test.cc"],
    data = ["test_wrappers.h"],
    deps = [
        ":test_wrappers",
        "//testing:files",
        "//testing:graphs",
    ],
)
