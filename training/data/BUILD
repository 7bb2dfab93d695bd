load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:training_and_above"])

runnel_library(
    name = "data",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    implementation_deps = ["//core/base:memory_budget"],
    deps = [
        "//cc:scope",
        "//core/base:thread_pool",
        "//core/io/idx",
        "//core/io/npy",
        "//core/io/tfrecord:example",
        "//core/io/tfrecord:records",
        "//third_party:protobuf",
    ],
)

runnel_test(
    name = "data_test",
    srcs = [
        "data_test.cc",
        "padded_batch_test.cc",
    ],
    deps = [
        "//core/io/npy",
        "//testing:files",
        "//testing:graphs",
        "//third_party:zlib",
    ],
)
