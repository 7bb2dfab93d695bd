load("//tools:cc.bzl", "runnel_test")

# One binary, since each takes seconds to link.
runnel_test(
    name = "training_test",
    srcs = [
        "//training/checkpoint:tests",
        "//training/optimizers:tests",
        "//training/supervisor:tests",
    ],
    deps = [
        "//core/io/events",
        "//testing:files",
        "//testing:graphs",
        "//testing:keras",
    ],
)
