load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:serving_and_above"])

runnel_library(
    name = "serving",
    srcs = [
        "model_config_file.cc",
        "model_server.cc",
    ],
    hdrs = [
        "model_server.h",
        "serving.h",
    ],
    data = [
        "//adapters/grpc:librunnel_grpc.so",
        "//adapters/http:librunnel_http.so",
    ],
    implementation_deps = [
        "//core/distributed:cluster",
        "//core/io:text_errors",
        "//core/proto:serving",
        "//core/runtime/plugins:shared_object",
        "//serving/models",
        "//serving/protocols",
    ],
    kind = "small",
    deps = [
        "//serving/core:options",
        "//text",
    ],
)
