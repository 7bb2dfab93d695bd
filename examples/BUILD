load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//tools:cc.bzl", "runnel_test")
load("//tools/sanitizers:grpc.bzl", "GRPC_TEST_ENV")

DATA = [
    "@runnel_fashion_mnist//:t10k-images-idx3-ubyte.gz",
    "@runnel_fashion_mnist//:t10k-labels-idx1-ubyte.gz",
    "@runnel_fashion_mnist//:train-images-idx3-ubyte.gz",
    "@runnel_fashion_mnist//:train-labels-idx1-ubyte.gz",
]

[
    cc_binary(
        name = name,
        srcs = [name + ".cc"],
        data = DATA,
        deps = [":job"],
    )
    for name in [
        "fashion_mnist",
        "fashion_mnist_mpi",
        "fashion_mnist_ps",
    ]
]

cc_library(
    name = "job",
    srcs = [
        "classifier.cc",
        "job.cc",
    ],
    hdrs = [
        "classifier.h",
        "job.h",
    ],
    linkstatic = True,
    deps = [
        ":clothes",
        ":flags",
        "//:images",
        "//:runnel",
    ],
)

cc_library(
    name = "small_clothes",
    testonly = True,
    srcs = ["small_clothes.cc"],
    hdrs = ["small_clothes.h"],
    linkstatic = True,
    deps = ["//testing:files"],
)

runnel_test(
    name = "distributed_test",
    size = "medium",
    srcs = ["distributed_test.cc"],
    data = [
        ":fashion_mnist_mpi",
        ":fashion_mnist_ps",
        "//cli:runnel",
    ],
    env = GRPC_TEST_ENV,
    deps = [
        ":small_clothes",
        "//:runnel",
        "//testing:ports",
        "//testing:process",
        "//testing:status",
    ],
)

cc_library(
    name = "clothes",
    srcs = ["clothes.cc"],
    hdrs = ["clothes.h"],
    linkstatic = True,
    deps = ["//:runnel"],
)

cc_library(
    name = "flags",
    srcs = ["flags.cc"],
    hdrs = ["flags.h"],
    copts = ["-O0"],
    linkstatic = True,
    deps = [
        "//third_party:cli11",
        "@bazel_tools//tools/cpp/runfiles",
    ],
)

runnel_test(
    name = "fashion_mnist_test",
    size = "medium",
    srcs = ["fashion_mnist_test.cc"],
    data = [
        ":fashion_mnist",
        "//cli:runnel",
    ],
    deps = [
        ":small_clothes",
        "//testing:files",
        "//testing:process",
        "//third_party:zlib",
    ],
)

cc_binary(
    name = "embedded_server",
    srcs = ["embedded_server.cc"],
    deps = ["//:serving"],
)

cc_binary(
    name = "xor",
    srcs = ["xor.cc"],
    deps = ["//:runnel"],
)

runnel_test(
    name = "readme_test",
    srcs = ["readme_test.cc"],
    data = [
        "xor.cc",
        ":xor",
        "//:README.md",
    ],
    deps = [
        "//testing:files",
        "//testing:process",
    ],
)

cc_binary(
    name = "char_transformer",
    srcs = ["char_transformer.cc"],
    deps = [
        ":flags",
        "//:runnel",
    ],
)

cc_binary(
    name = "fine_tune",
    srcs = ["fine_tune.cc"],
    data = DATA,
    deps = [
        ":clothes",
        ":flags",
        "//:runnel",
    ],
)

runnel_test(
    name = "eager_examples_test",
    size = "medium",
    srcs = ["eager_examples_test.cc"],
    data = [
        ":char_transformer",
        ":fashion_mnist",
        ":fine_tune",
    ],
    deps = [
        "//testing:files",
        "//testing:process",
    ],
)

cc_binary(
    name = "fine_tune_onnx",
    srcs = ["fine_tune_onnx.cc"],
    deps = [
        ":flags",
        "//:images",
        "//:runnel",
    ],
)

runnel_test(
    name = "fine_tune_onnx_test",
    srcs = ["fine_tune_onnx_test.cc"],
    data = [":fine_tune_onnx"],
    deps = [
        "//:images",
        "//:runnel",
        "//testing:files",
        "//testing:process",
    ],
)

cc_binary(
    name = "boosted_trees",
    srcs = ["boosted_trees.cc"],
    deps = [
        "//:runnel",
        "//:tables",
    ],
)

runnel_test(
    name = "boosted_trees_test",
    srcs = ["boosted_trees_test.cc"],
    data = [":boosted_trees"],
    deps = [
        "//testing:files",
        "//testing:process",
    ],
)

cc_binary(
    name = "classify_text",
    srcs = ["classify_text.cc"],
    deps = ["//:runnel"],
)

runnel_test(
    name = "classify_text_test",
    srcs = ["classify_text_test.cc"],
    data = [":classify_text"],
    deps = [
        "//testing:files",
        "//testing:process",
    ],
)
