load("//tools:cc.bzl", "runnel_binary", "runnel_library")

package(default_visibility = ["//tools/layers:serving_and_above"])

runnel_library(
    name = "http",
    hdrs = ["http.h"],
)

runnel_library(
    name = "messages",
    srcs = ["messages.cc"],
    hdrs = ["messages.h"],
    copts = ["-fvisibility=hidden"],
    deps = [
        ":http",
        "//third_party:beast",
    ],
)

runnel_binary(
    name = "librunnel_http.so",
    srcs = [
        "connection.h",
        "listener.cc",
    ],
    copts = ["-fvisibility=hidden"],
    linkshared = True,
    deps = [
        ":messages",
        "//third_party:beast",
    ],
)
