exports_files(
    ["README.md"],
    visibility = ["//docs:__pkg__"],
)
