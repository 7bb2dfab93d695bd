load("//tools:cc.bzl", "runnel_binary", "runnel_test")

runnel_binary(
    name = "runnel",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["*_test.cc"],
    ),
    kind = "small",
    visibility = ["//visibility:public"],
    deps = [
        "//:images",
        "//:quantizer",
        "//:runnel",
        "//:serving",
        "//:tables",
        "//:text",
        "//compiler",
        "//core/base:version",
        "//core/framework:tensor_text",
        "//core/io:file_formats",
        "//core/io/checkpoint:checkpoint_folder",
        "//core/io/events",
        "//core/io/graph_def:importer",
        "//core/io/npy",
        "//core/io/safetensors",
        "//core/io/saved_model:reader",
        "//third_party:cli11",
        "//third_party:nlohmann_json",
    ],
)

runnel_test(
    name = "command_test",
    srcs = [
        "command_test.cc",
        "text_test.cc",
        "trees_test.cc",
    ],
    data = [
        ":runnel",
        "//cc/models:testdata",
        "//docs:onnx.md",
        "//docs:ops.md",
        "//text/finetune:testdata",
        "//trees:testdata",
    ],
    deps = [
        "//core/io/npy",
        "//testing:graphs",
        "//testing:onnx_text",
        "//testing:process",
        "//text:test_folders",
    ],
)
