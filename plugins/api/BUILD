load("//tools:cc.bzl", "runnel_library")

runnel_library(
    name = "api",
    hdrs = [
        "plugin.h",
        "plugin_cc.h",
    ],
    visibility = ["//visibility:public"],
)
