load("//tools:cc.bzl", "runnel_library", "runnel_test")
load("//tools/sanitizers:grpc.bzl", "GRPC_TEST_ENV")

runnel_library(
    name = "models",
    testonly = True,
    srcs = ["models.cc"],
    hdrs = ["models.h"],
    kind = "test",
    visibility = ["//fuzz:__pkg__"],
    deps = [
        "//:runnel",
        "//testing:files",
        "//text:test_folders",
    ],
)

runnel_library(
    name = "test_server",
    testonly = True,
    srcs = ["client.cc"],
    hdrs = [
        "client.h",
        "test_server.h",
    ],
    kind = "test",
    deps = [
        ":models",
        "//:serving",
        "//serving/protocols:json",
        "//testing:process",
        "//testing:status",
        "//third_party:beast",
    ],
)

runnel_test(
    name = "serving_test",
    size = "medium",
    srcs = glob(
        ["*_test.cc"],
        exclude = ["tf_grpc_test.cc"],
    ),
    data = [
        "//cli:runnel",
        "//trees:testdata",
    ],
    deps = [
        ":test_server",
        "//serving/protocols",
        "//testing:graphs",
        "//testing:onnx_text",
    ],
)

runnel_test(
    name = "grpc_test",
    size = "medium",
    srcs = ["tf_grpc_test.cc"],
    data = ["//cli:runnel"],
    env = GRPC_TEST_ENV,
    deps = [
        ":test_server",
        "//core/proto:example",
        "//core/proto:serving",
        "//third_party:grpc",
    ],
)
