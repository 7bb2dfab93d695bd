load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:text_and_above"])

runnel_library(
    name = "finetune",
    hdrs = glob(["*.h"]),
    kind = "small",
    deps = ["//text/models"],
)
