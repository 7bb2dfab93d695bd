load("//tools:cc.bzl", "runnel_binary")

runnel_binary(
    name = "eager",
    srcs = ["eager.cc"],
    deps = [
        "//:runnel",
        "//third_party:benchmark",
    ],
)
