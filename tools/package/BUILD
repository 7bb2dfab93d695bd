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
    ],
)
