load("//tools:cc.bzl", "runnel_binary", "runnel_library")

package(default_visibility = [
    "//:__pkg__",
    "//training/tables:__pkg__",
])

runnel_library(
    name = "readers",
    hdrs = [
        "formats.h",
        "readers.h",
    ],
)

runnel_binary(
    name = "librunnel_arrow.so",
    srcs = [
        "csv.cc",
        "entry.cc",
        "parquet.cc",
    ],
    copts = ["-fvisibility=hidden"],
    linkshared = True,
    deps = [
        ":readers",
        "//third_party:arrow",
    ],
)
