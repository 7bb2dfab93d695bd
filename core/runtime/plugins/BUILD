load("//tools:cc.bzl", "runnel_binary", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:runtime_and_above"])

runnel_library(
    name = "plugin_loader",
    srcs = [
        "plugin_context.cc",
        "plugin_loader.cc",
        "plugin_registrar.cc",
        "providers.cc",
    ],
    hdrs = [
        "plugin_context.h",
        "plugin_loader.h",
        "plugin_registrar.h",
        "providers.h",
    ],
    deps = [
        ":shared_object",
        "//core/framework:kernel",
        "//plugins/api",
    ],
)

runnel_library(
    name = "shared_object",
    srcs = ["shared_object.cc"],
    hdrs = ["shared_object.h"],
    linkopts = ["-ldl"],
    deps = [
        "//core/base:file",
        "@bazel_tools//tools/cpp/runfiles",
    ],
)

TEST_PLUGINS = [
    "future",
    "mistaken",
    "no_entry",
    "sound",
]

[
    runnel_binary(
        name = "libtest_%s.so" % kind,
        testonly = True,
        srcs = ["test_plugin.c"],
        copts = ["-D" + kind.upper()],
        linkshared = True,
        deps = ["//plugins/api"],
    )
    for kind in TEST_PLUGINS
]

runnel_test(
    name = "plugin_loader_test",
    srcs = ["plugin_loader_test.cc"],
    data = ["libtest_%s.so" % kind for kind in TEST_PLUGINS],
    deps = [
        "//testing:files",
        "//testing:graphs",
    ],
)
