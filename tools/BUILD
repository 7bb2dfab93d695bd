config_setting(
    name = "debug",
    values = {"compilation_mode": "dbg"},
    visibility = ["//:__subpackages__"],
)

exports_files(
    ["make_certificates.sh"],
    visibility = ["//:__subpackages__"],
)
