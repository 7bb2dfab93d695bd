load("//tools:cc.bzl", "runnel_binary")

# What check_dlpack.py loads.
runnel_binary(
    name = "libtensors.so",
    srcs = ["tensors.cc"],
    linkshared = True,
    deps = ["//:runnel"],
)
