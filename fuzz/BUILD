load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//tools:cc.bzl", "runnel_library", "runnel_test")

runnel_library(
    name = "targets",
    testonly = True,
    srcs = [
        "data.cc",
        "graphs.cc",
        "mutation.cc",
        "onnx_models.cc",
        "requests.cc",
        "saved_models.cc",
        "serving.cc",
        "stored_models.cc",
        "target.cc",
        "texts.cc",
        "tokenizers.cc",
    ],
    hdrs = [
        "mutation.h",
        "target.h",
    ],
    data = [
        "//cc/models:testdata",
        "//cc/onnx:testdata",
        "//compatibility:releases",
        "//core/io/checkpoint:testdata",
        "//core/io/npy:testdata",
        "//kernels:testdata",
        "//text/chat:testdata",
        "//text/tokenizers:testdata",
        "//trees:testdata",
    ],
    kind = "test",
    linkopts = ["-Wl,--wrap=_ZN6crc32c6ExtendEjPKhm"],
    deps = [
        "//:runnel",
        "//:tables",
        "//adapters/http:messages",
        "//compatibility:samples",
        "//core/distributed:cluster",
        "//core/io/events",
        "//core/io/graph_def:graph_writer",
        "//core/io/idx",
        "//core/io/npy",
        "//core/io/tree_ensemble",
        "//core/proto:graph",
        "//core/proto:onnx",
        "//core/proto:saved_model",
        "//serving/models",
        "//serving/protocols",
        "//serving/tests:models",
        "//testing:files",
        "//testing:onnx_cases",
        "//testing:op_cases",
        "//text/chat",
        "//text/tokenizers",
    ],
)

runnel_test(
    name = "targets_test",
    size = "medium",
    srcs = ["targets_test.cc"],
    deps = [":targets"],
)

runnel_library(
    name = "entry_points",
    testonly = True,
    srcs = ["fuzzer.cc"],
    kind = "test",
    deps = [":targets"],
    alwayslink = True,
)

cc_binary(
    name = "fuzzer",
    testonly = True,
    srcs = ["@runnel_libfuzzer//:libfuzzer.a"],
    tags = ["manual"],
    deps = [":entry_points"],
)

# --config=fuzz links this into every program, since those that generate code are instrumented too.
cc_library(
    name = "coverage",
    srcs = ["coverage.c"],
    copts = ["-O2"],
    linkopts = ["-Wl,--wrap=__sanitizer_cov_trace_pc"],
    linkstatic = True,
    tags = ["manual"],
    visibility = ["//visibility:public"],
    alwayslink = True,
)
