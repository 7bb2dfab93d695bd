load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:text_and_above"])

runnel_library(
    name = "jinja",
    srcs = [
        "filters.cc",
        "interpreter.cc",
        "lexer.cc",
        "methods.cc",
        "operators.cc",
        "parser.cc",
        "printing.cc",
        "value.cc",
    ],
    hdrs = [
        "builtins.h",
        "interpreter.h",
        "lexer.h",
        "operators.h",
        "parser.h",
        "printing.h",
        "value.h",
    ],
    kind = "small",
    visibility = ["//visibility:private"],
    deps = [
        "//core/base:errors",
        "//text/tokenizers:unicode",
        "//third_party:nlohmann_json",
        "//third_party:utf8proc",
    ],
)

runnel_library(
    name = "chat",
    srcs = ["chat_template.cc"],
    hdrs = ["chat_template.h"],
    implementation_deps = [
        ":jinja",
        "//core/base:file",
        "//core/base:function_ref",
        "//core/io/safetensors",
        "//text/tokenizers:json",
    ],
    kind = "small",
    deps = ["//core/base:status"],
)

runnel_test(
    name = "chat_template_test",
    srcs = ["chat_template_test.cc"],
    data = [":testdata"],
    deps = [
        ":chat",
        "//testing:files",
        "//testing:status",
        "//third_party:nlohmann_json",
    ],
)

filegroup(
    name = "testdata",
    testonly = True,
    srcs = glob(["testdata/*"]),
)
