load("//tools:cc.bzl", "runnel_library")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

runnel_library(
    name = "status",
    srcs = ["status.cc"],
    hdrs = ["status.h"],
    deps = [
        "//core/base:status",
        "//third_party:googletest",
    ],
)

runnel_library(
    name = "files",
    srcs = ["files.cc"],
    hdrs = ["files.h"],
    deps = [
        "//core/base:file",
        "//third_party:googletest",
    ],
)

runnel_library(
    name = "graphs",
    srcs = ["graphs.cc"],
    hdrs = ["graphs.h"],
    deps = [
        ":status",
        "//:runnel",
        "//core/framework:tensor",
    ],
)

runnel_library(
    name = "accuracy",
    srcs = ["accuracy.cc"],
    hdrs = ["accuracy.h"],
    deps = [":graphs"],
)

runnel_library(
    name = "instruction_sets",
    srcs = ["instruction_sets.cc"],
    hdrs = ["instruction_sets.h"],
    deps = [
        "//third_party:googletest",
        "//third_party:highway",
    ],
)

runnel_library(
    name = "compiler_fixture",
    srcs = ["compiler_fixture.cc"],
    hdrs = ["compiler_fixture.h"],
    kind = "small",
    deps = [
        ":accuracy",
        ":graphs",
        ":instruction_sets",
    ],
)

runnel_library(
    name = "reference_provider",
    srcs = ["reference_provider.cc"],
    hdrs = ["reference_provider.h"],
    deps = ["//core/runtime/plugins:plugin_loader"],
)

runnel_library(
    name = "allocations",
    srcs = ["allocations.cc"],
    hdrs = ["allocations.h"],
    alwayslink = True,
)

runnel_library(
    name = "process",
    srcs = ["process.cc"],
    hdrs = ["process.h"],
    data = ["@runnel_conda//:mpirun"],
    deps = [":files"],
)

runnel_library(
    name = "op_cases",
    srcs = ["op_cases.cc"],
    hdrs = ["op_cases.h"],
    deps = [
        ":files",
        "//core/io:tensor_proto",
        "//tools/oracle/ops:cases",
    ],
)

runnel_library(
    name = "onnx_cases",
    srcs = ["onnx_cases.cc"],
    hdrs = ["onnx_cases.h"],
    deps = [
        ":files",
        "//core/io/onnx:files",
    ],
)

runnel_library(
    name = "onnx_round_trips",
    srcs = ["onnx_round_trips.cc"],
    hdrs = ["onnx_round_trips.h"],
    deps = [
        ":files",
        ":graphs",
        "//core/io/npy",
    ],
)

runnel_library(
    name = "onnx_text",
    srcs = ["onnx_text.cc"],
    hdrs = ["onnx_text.h"],
    implementation_deps = [
        ":files",
        "//core/io:messages",
        "//core/proto:onnx",
    ],
)

runnel_library(
    name = "keras",
    srcs = ["keras.cc"],
    hdrs = ["keras.h"],
    data = glob(["testdata/keras.*"]),
    deps = ["//core/io/checkpoint:tensor_bundle"],
)

runnel_library(
    name = "ports",
    srcs = ["ports.cc"],
    hdrs = ["ports.h"],
)

runnel_library(
    name = "cluster",
    hdrs = ["cluster.h"],
    deps = [
        ":ports",
        "//:runnel",
    ],
)
