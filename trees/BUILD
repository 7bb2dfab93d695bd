load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:trees_and_above"])

runnel_library(
    name = "trees",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob(["**/*.h"]),
    copts = [
        "-fno-math-errno",
        "-fno-strict-aliasing",
        "-fvect-cost-model=cheap",
    ],
    deps = [
        "//cc/onnx:exporter",
        "//core/io:coding",
        "//core/io:file_formats",
        "//core/io:messages",
        "//core/io/tfrecord:records",
        "//core/proto:forest",
        "//kernels/simd:highway",
        "//third_party:nlohmann_json",
        "//third_party:re2",
        "//third_party:utf8proc",
        "//training/supervisor:estimator",
    ],
)

runnel_test(
    name = "trees_test",
    srcs = [
        "columns_test.cc",
        "objectives_test.cc",
        "trees_test.cc",
    ],
    deps = [
        "//core/io/tfrecord:records",
        "//testing:files",
        "//testing:graphs",
        "//testing:instruction_sets",
    ],
)

filegroup(
    name = "testdata",
    testonly = True,
    srcs = glob(["import/testdata/*"]),
)

runnel_test(
    name = "import_test",
    srcs = ["import/import_test.cc"],
    data = [":testdata"],
    deps = [
        "//:tables",
        "//core/io/tfrecord:records",
        "//testing:files",
        "//testing:graphs",
    ],
)
