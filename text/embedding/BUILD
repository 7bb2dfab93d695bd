load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:text_and_above"])

runnel_library(
    name = "embedding",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//core/base:thread_pool",
        "//core/io/safetensors",
    ],
    kind = "small",
    deps = [
        "//cc:session",
        "//text/models",
        "//text/tokenizers",
    ],
)

runnel_test(
    name = "embedder_test",
    srcs = ["embedder_test.cc"],
    data = ["@runnel_minilm//:model"],
    deps = [
        ":embedding",
        "//core/io/npy",
        "//testing:graphs",
        "//text:test_folders",
    ],
)
