load("//tools:cc.bzl", "runnel_binary")

runnel_binary(
    name = "libclip.so",
    srcs = ["clip.c"],
    linkshared = True,
    deps = ["//plugins/api"],
)
