load("//tools:cc.bzl", "runnel_public_library")
load("//tools/package:package.bzl", "runnel_package")

exports_files(
    [
        ".clang-tidy",
        "README.md",
    ],
    visibility = ["//:__subpackages__"],
)

X86_PLUGINS = select({
    "@platforms//cpu:x86_64": [
        "//adapters/mpi:librunnel_mpi.so",
        "//plugins/onednn:librunnel_onednn.so",
    ],
    "//conditions:default": [],
})

# The library. Programs include "runnel/runnel.h", and op libraries "runnel/extension.h".
runnel_public_library(
    name = "runnel",
    hdrs = [
        "extension.h",
        "runnel.h",
    ],
    data = ["//adapters/grpc:librunnel_grpc.so"] + X86_PLUGINS,
    deps = [
        "//cc:function",
        "//cc:session",
        "//cc:variables",
        "//cc/gradients",
        "//cc/models",
        "//cc/nn",
        "//cc/ops",
        "//core/framework:complex",
        "//core/framework:dlpack",
        "//training/distributed:data_parallel",
        "//training/optimizers",
        "//training/supervisor",
        "//training/supervisor:estimator",
        "//trees",
    ],
)

# The library with PNG and JPEG, for programs that include "runnel/training/images/images.h", or
# whose models decode images.
runnel_public_library(
    name = "images",
    deps = [
        ":runnel",
        "//training/images",
    ],
)

# The library with the int8 quantizer, for programs that include "runnel/cc/onnx/quantizer/quantize.h".
runnel_public_library(
    name = "quantizer",
    deps = [
        ":runnel",
        "//cc/onnx/quantizer",
    ],
)

# The library with CSV and Parquet, for programs that include "runnel/training/tables/read_table.h".
runnel_public_library(
    name = "tables",
    deps = [
        ":runnel",
        "//training/tables",
    ],
)

# The library with text models and safetensors, for programs that include "runnel/text/text.h".
runnel_public_library(
    name = "text",
    deps = [
        ":runnel",
        "//text",
    ],
)

# The library with the model server, for programs that include "runnel/serving/serving.h".
runnel_public_library(
    name = "serving",
    deps = [
        ":text",
        "//serving",
    ],
)

# runnel.tar.gz, for programs that Bazel does not build.
runnel_package(
    name = "package",
    archive = "runnel.tar.gz",
    c_api = "//c:functions",
    c_exports = "//c:exports.lds",
    command = "//cli:runnel",
    headers = [
        "runnel/c/c_api.h",
        "runnel/cc/onnx/quantizer/quantize.h",
        "runnel/extension.h",
        "runnel/plugins/api/plugin_cc.h",
        "runnel/runnel.h",
        "runnel/serving/serving.h",
        "runnel/text/text.h",
        "runnel/training/images/images.h",
        "runnel/training/tables/read_table.h",
    ],
    libraries = [
        ":images",
        ":quantizer",
        ":runnel",
        ":tables",
        "//c:header",
        "//plugins/api",
    ],
    plugins = [
        "//adapters/arrow:librunnel_arrow.so",
        "//adapters/grpc:librunnel_grpc.so",
        "//adapters/http:librunnel_http.so",
    ] + X86_PLUGINS,
    serving = ":serving",
    tags = ["manual"],
    text = ":text",
)
