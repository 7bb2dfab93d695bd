load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:text_and_above"])

runnel_library(
    name = "unicode",
    srcs = ["unicode.cc"],
    hdrs = ["unicode.h"],
    deps = [
        "//core/base:errors",
        "//third_party:utf8proc",
    ],
)

runnel_library(
    name = "json",
    srcs = ["json.cc"],
    hdrs = ["json.h"],
    deps = [
        ":unicode",
        "//third_party:nlohmann_json",
    ],
)

runnel_library(
    name = "tokenizers",
    srcs = [
        "added_tokens.cc",
        "bpe.cc",
        "characters_map.cc",
        "decoders.cc",
        "model.cc",
        "normalizers.cc",
        "pattern.cc",
        "pieces.cc",
        "pipeline.cc",
        "post_processor.cc",
        "pre_tokenizers.cc",
        "tokenizer.cc",
        "unigram.cc",
        "word_piece.cc",
    ],
    hdrs = [
        "added_tokens.h",
        "characters_map.h",
        "decoders.h",
        "model.h",
        "normalizers.h",
        "pattern.h",
        "pieces.h",
        "pipeline.h",
        "post_processor.h",
        "pre_tokenizers.h",
        "tokenizer.h",
        "trie.h",
    ],
    implementation_deps = [
        ":json",
        ":unicode",
        "//core/base:file",
        "//core/base:thread_pool",
        "//third_party:pcre2",
        "//third_party:utf8proc",
    ],
    deps = ["//core/base:status"],
)

runnel_test(
    name = "tokenizer_test",
    srcs = ["tokenizer_test.cc"],
    data = [":testdata"],
    deps = [
        ":tokenizers",
        ":unicode",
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
