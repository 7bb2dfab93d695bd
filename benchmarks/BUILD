load("//tools:cc.bzl", "runnel_binary", "runnel_library")

runnel_binary(
    name = "eager",
    srcs = ["eager.cc"],
    deps = [
        "//:runnel",
        "//third_party:benchmark",
    ],
)

runnel_binary(
    name = "eager_lstm",
    srcs = ["eager_lstm.cc"],
    deps = ["//:runnel"],
)

runnel_binary(
    name = "compiler",
    srcs = ["compiler.cc"],
    deps = [
        "//:runnel",
        "//third_party:benchmark",
    ],
)

runnel_binary(
    name = "train",
    srcs = ["train.cc"],
    # It does no work of its own, and CLI11 takes long to optimize.
    copts = ["-O0"],
    deps = [
        ":workloads",
        "//:runnel",
        "//third_party:cli11",
    ],
)

runnel_binary(
    name = "new_lengths",
    srcs = ["new_lengths.cc"],
    deps = ["//:runnel"],
)

runnel_binary(
    name = "input",
    srcs = ["input.cc"],
    deps = ["//:runnel"],
)

runnel_binary(
    name = "trees",
    srcs = ["trees.cc"],
    deps = [
        "//:runnel",
        "//third_party:benchmark",
    ],
)

runnel_library(
    name = "workloads",
    srcs = ["workloads.cc"],
    hdrs = ["workloads.h"],
    kind = "small",
    deps = ["//:runnel"],
)

runnel_binary(
    name = "distributed",
    srcs = ["distributed.cc"],
    kind = "small",
    deps = [
        ":workloads",
        "//third_party:mpi",
    ],
)

runnel_binary(
    name = "c_api",
    srcs = ["c_api.c"],
    deps = ["//c"],
)
