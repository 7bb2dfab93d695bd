load("//tools:cc.bzl", "runnel_library", "runnel_test")

runnel_library(
    name = "models",
    srcs = [
        "export.cc",
        "export_functions.cc",
        "graph_def.cc",
        "import_into.cc",
        "restored_variables.cc",
        "saved_model.cc",
        "signature_function.cc",
    ],
    hdrs = [
        "export.h",
        "graph_def.h",
        "import_into.h",
        "restored_variables.h",
        "saved_model.h",
        "signature.h",
        "signature_function.h",
    ],
    visibility = ["//tools/layers:cc_and_above"],
    deps = [
        "//cc:function",
        "//cc:session",
        "//core/base:readable_folders",
        "//core/graph:freeze",
        "//core/graph:inline",
        "//core/io:file_formats",
        "//core/io/graph_def:importer",
        "//core/io/saved_model:reader",
        "//core/io/saved_model:writer",
    ],
)

filegroup(
    name = "testdata",
    testonly = True,
    srcs = glob(["testdata/**"]),
    visibility = ["//tools/layers:cc_and_above"],
)

runnel_test(
    name = "models_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    data = [":testdata"],
    deps = [
        "//core/io/npy",
        "//testing:files",
        "//testing:graphs",
    ],
)
