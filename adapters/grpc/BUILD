load("//tools:cc.bzl", "runnel_binary", "runnel_library")

package(default_visibility = ["//tools/layers:runtime_and_above"])

runnel_library(
    name = "transport",
    hdrs = ["transport.h"],
)

runnel_library(
    name = "unary",
    hdrs = ["unary.h"],
)

runnel_binary(
    name = "librunnel_grpc.so",
    srcs = [
        "framed_stream.h",
        "grpc_transport.cc",
        "unary_service.cc",
    ],
    copts = ["-fvisibility=hidden"],
    kind = "small",
    linkshared = True,
    deps = [
        ":transport",
        ":unary",
        "//third_party:grpc",
    ],
)
