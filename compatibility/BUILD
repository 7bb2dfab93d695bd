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

runnel_library(
    name = "more_samples",
    srcs = ["more_samples.cc"],
    hdrs = ["more_samples.h"],
    data = [
        "//text:testdata",
        "//text/finetune:testdata",
    ],
    kind = "small",
    deps = [
        ":samples",
        "//:quantizer",
        "//:text",
    ],
)

runnel_binary(
    name = "write_samples",
    srcs = ["write_samples.cc"],
    deps = [
        ":more_samples",
        ":samples",
    ],
)

[
    runnel_binary(
        name = "libplugin_%d.so" % abi,
        srcs = [
            release + "/plugin.c",
            release + "/plugin.h",
        ],
        linkshared = True,
    )
    for abi, release in [
        (1, "release_1"),
        (2, "release_2"),
    ]
]

runnel_test(
    name = "compatibility_test",
    srcs = ["compatibility_test.cc"],
    data = [
        ":libplugin_1.so",
        ":libplugin_2.so",
        ":releases",
    ],
    deps = [
        ":more_samples",
        ":samples",
        "//testing:files",
        "//testing:graphs",
    ],
)
