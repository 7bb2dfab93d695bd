load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//:__pkg__"])

exports_files([
    "assemble.sh",
    "exports.lds",
])

filegroup(
    name = "parts",
    srcs = [
        "RunnelConfig.cmake",
        "bundle_libraries.sh",
        "copy_licences.sh",
        "runnel.pc",
        "runnel_c.pc",
        "runnel_serving.pc",
        "runnel_text.pc",
    ],
)

# tools/test_package.sh builds it against the package. This keeps it compiling, and linted.
runnel_library(
    name = "beside_protobuf",
    testonly = True,
    srcs = ["beside_protobuf.cc"],
    kind = "test",
    deps = [
        "//:runnel",
        "//:tables",
        "//third_party:protobuf",
    ],
)
