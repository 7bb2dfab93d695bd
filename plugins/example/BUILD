load("//tools:cc.bzl", "runnel_binary", "runnel_test")

PLUGINS = [
    "clip",
    "matmul",
]

[
    runnel_binary(
        name = "lib%s.so" % plugin,
        srcs = [plugin + ".c"],
        linkshared = True,
        deps = ["//plugins/api"],
    )
    for plugin in PLUGINS
]

runnel_test(
    name = "example_test",
    srcs = [plugin + "_test.cc" for plugin in PLUGINS],
    data = ["lib%s.so" % plugin for plugin in PLUGINS],
    deps = ["//testing:graphs"],
)
