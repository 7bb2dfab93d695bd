load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:serving_and_above"])

JSON = [
    "json.cc",
    "json_tensors.cc",
]

# It handles every number of a request, so it alone is optimized for speed.
runnel_library(
    name = "json",
    srcs = JSON,
    hdrs = [
        "json.h",
        "json_tensors.h",
    ],
    deps = [
        "//serving/core",
        "//third_party:boost_json",
        "//third_party:utf8proc",
    ],
)

runnel_library(
    name = "protocols",
    srcs = glob(
        ["*.cc"],
        exclude = JSON + ["*_test.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["json*.h"],
    ),
    kind = "small",
    deps = [
        ":json",
        "//adapters/grpc:unary",
        "//adapters/http",
        "//core/base:version",
        "//core/io:messages",
        "//core/io:tensor_proto",
        "//core/proto:example",
        "//core/proto:serving",
        "//serving/page",
    ],
)
