load("//tools:cc.bzl", "runnel_binary", "runnel_test")

runnel_binary(
    name = "libclip.so",
    srcs = ["clip.c"],
    linkshared = True,
    deps = ["//plugins/api"],
)

runnel_test(
    name = "clip_test",
    srcs = ["clip_test.cc"],
    data = [":libclip.so"],
    deps = ["//testing:graphs"],
)
