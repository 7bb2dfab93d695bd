config_setting(
    name = "debug",
    values = {"compilation_mode": "dbg"},
    visibility = ["//:__subpackages__"],
)

exports_files(
    ["make_certificates.sh"],
    visibility = ["//:__subpackages__"],
)

config_setting(
    name = "sanitized",
    define_values = {"runnel_sanitized": "1"},
    visibility = ["//:__subpackages__"],
)
