load("//tools:cc.bzl", "runnel_library")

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

runnel_library(
    name = "internal_main",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":wrapper_writer",
        "//core/base:file",
    ],
)

alias(
    name = "internal_runtime",
    actual = "//cc:scope",
    visibility = ["//visibility:public"],
)
