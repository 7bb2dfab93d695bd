# What each release promised. The files in a release's folder are never changed.

load("//tools:cc.bzl", "runnel_binary", "runnel_library", "runnel_test")

package(
    default_testonly = True,
    default_visibility = ["//fuzz:__pkg__"],
)

filegroup(
    name = "releases",
    srcs = glob(["release_*/**"]),
)

runnel_library(
    name = "samples",
    srcs = ["samples.cc"],
    hdrs = ["samples.h"],
    kind = "small",
    deps = ["//:runnel"],
)

runnel_binary(
    name = "write_samples",
    srcs = ["write_samples.cc"],
    deps = [":samples"],
)

runnel_binary(
    name = "libplugin_1.so",
    srcs = [
        "release_1/plugin.c",
        "release_1/plugin.h",
    ],
    linkshared = True,
)

runnel_test(
    name = "compatibility_test",
    srcs = ["compatibility_test.cc"],
    data = [
        ":libplugin_1.so",
        ":releases",
    ],
    deps = [
        ":samples",
        "//testing:files",
        "//testing:graphs",
    ],
)
