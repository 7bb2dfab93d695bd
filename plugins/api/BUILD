load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools:cc.bzl", "include_prefix")

# Any toolchain can build a plugin.
cc_library(
    name = "api",
    hdrs = [
        "plugin.h",
        "plugin_cc.h",
    ],
    include_prefix = include_prefix(),
    visibility = ["//visibility:public"],
)
