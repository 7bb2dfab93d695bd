load("//tools:cc.bzl", "runnel_binary", "runnel_library")

package(default_visibility = ["//tools/layers:runtime_and_above"])

runnel_library(
    name = "transport",
    hdrs = ["transport.h"],
)

runnel_binary(
    name = "librunnel_grpc.so",
    srcs = [
        "framed_stream.h",
        "grpc_transport.cc",
    ],
    copts = ["-fvisibility=hidden"],
    kind = "small",
    linkshared = True,
    deps = [
        ":transport",
        "//third_party:grpc",
    ],
)
