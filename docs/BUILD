# Building this package compiles the C++ blocks of the docs.

load("//tools/docs:docs_code.bzl", "docs_code")

exports_files(
    [
        "onnx.md",
        "ops.md",
    ],
    visibility = ["//cli:__pkg__"],
)

# What users write must compile with the public headers alone.
docs_code(
    name = "public_code",
    pages = glob(
        ["*.md"],
        exclude = ["compiler.md"],
    ) + [
        "//:README.md",
        "//benchmarks/peers:README.md",
    ],
    deps = [
        "//:quantizer",
        "//:runnel",
        "//:serving",
        "//:tables",
        "//:text",
    ],
)

docs_code(
    name = "compiler_code",
    pages = ["compiler.md"],
    deps = [
        "//:runnel",
        "//compiler",
    ],
)
