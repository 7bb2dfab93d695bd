load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:io_and_above"])

runnel_library(
    name = "tree_ensemble",
    srcs = ["tree_ensemble.cc"],
    hdrs = ["tree_ensemble.h"],
    deps = [
        "//core/io:messages",
        "//core/proto:tree_ensemble",
    ],
)
