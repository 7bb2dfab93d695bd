load("//tools:cc.bzl", "runnel_binary", "runnel_library")

package(default_visibility = ["//tools/layers:runtime_and_above"])

runnel_library(
    name = "communicator",
    hdrs = ["communicator.h"],
)

runnel_binary(
    name = "librunnel_mpi.so",
    srcs = ["open_mpi.cc"],
    copts = ["-fvisibility=hidden"],
    linkshared = True,
    deps = [
        ":communicator",
        "//third_party:mpi",
    ],
)
