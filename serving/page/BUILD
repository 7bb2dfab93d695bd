load("//tools:cc.bzl", "runnel_library")

FILES = {
    "page.css": "kPageCss",
    "page.html": "kPageHtml",
    "page.js": "kPageJs",
}

genrule(
    name = "files",
    srcs = FILES.keys(),
    outs = ["files.h"],
    cmd = "(echo '#pragma once'; {}) >$@".format(" ".join([
        """printf 'inline constexpr const char* {} = R"file('; cat $(location {}); echo ')file";';""".format(name, file)
        for file, name in FILES.items()
    ])),
)

runnel_library(
    name = "page",
    hdrs = ["files.h"],
    visibility = ["//serving:__subpackages__"],
)
