# The layers, from the top down. `NAME_and_above` is the visibility of the layer NAME, so that
# dependencies can only point down. examples/ and plugins/ are in no group: they see public targets.

package_group(
    name = "top",
    packages = [
        "//",
        "//c/...",
        "//cli/...",
        "//compatibility",
        "//docs",
        "//fuzz/...",
        "//testing/...",
    ],
)

package_group(
    name = "serving_and_above",
    includes = [":top"],
    packages = ["//serving/..."],
)

package_group(
    name = "text_and_above",
    includes = [":serving_and_above"],
    packages = ["//text/..."],
)

# Tables are read into the columns that trees take.
package_group(
    name = "trees_and_above",
    includes = [":text_and_above"],
    packages = [
        "//training/tables",
        "//trees/...",
    ],
)

package_group(
    name = "training_and_above",
    includes = [":trees_and_above"],
    packages = ["//training/..."],
)

package_group(
    name = "cc_and_above",
    includes = [":training_and_above"],
    packages = ["//cc/..."],
)

package_group(
    name = "compiler_and_above",
    includes = [":cc_and_above"],
    packages = ["//compiler/..."],
)

package_group(
    name = "kernels_and_above",
    includes = [":compiler_and_above"],
    packages = ["//kernels/..."],
)

package_group(
    name = "ops_and_above",
    includes = [":kernels_and_above"],
    packages = ["//ops/..."],
)

package_group(
    name = "distributed_and_above",
    includes = [":ops_and_above"],
    packages = ["//core/distributed/..."],
)

package_group(
    name = "runtime_and_above",
    includes = [":distributed_and_above"],
    packages = ["//core/runtime/..."],
)

package_group(
    name = "io_and_above",
    includes = [":runtime_and_above"],
    packages = ["//core/io/..."],
)

package_group(
    name = "graph_and_above",
    includes = [":io_and_above"],
    packages = ["//core/graph/..."],
)

package_group(
    name = "framework_and_above",
    includes = [":graph_and_above"],
    packages = ["//core/framework/..."],
)

package_group(
    name = "base_and_above",
    includes = [":framework_and_above"],
    packages = [
        "//core/base/...",
        "//core/proto/...",
    ],
)
