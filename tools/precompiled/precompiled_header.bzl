"""Precompiles system headers, which saves each file about a second."""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("//third_party:gcc.bzl", "TOOLCHAIN_ID")

def _precompiled_header(ctx):
    # GCC looks for the compiled header beside the plain one.
    header = ctx.actions.declare_file("{0}/precompiled_{0}.h".format(ctx.label.name))
    compiled = ctx.actions.declare_file(header.basename + ".gch", sibling = header)
    ctx.actions.symlink(output = header, target_file = ctx.file.src)

    toolchain = find_cc_toolchain(ctx)
    if toolchain.toolchain_id != TOOLCHAIN_ID:
        fail("With another C++ toolchain, only Runnel's public libraries can be built. " +
             "For its programs, add --extra_toolchains=@runnel//tools/toolchains:all.")
    included = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps]).compilation_context
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain, requested_features = ctx.features)
    flags = cc_common.get_memory_inefficient_command_line(
        action_name = "c++-compile",
        feature_configuration = features,
        variables = cc_common.create_compile_variables(
            cc_toolchain = toolchain,
            feature_configuration = features,
            system_include_directories = included.system_includes,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
        ),
    )
    ctx.actions.run(
        arguments = flags + ["-x", "c++-header", header.path, "-o", compiled.path],
        executable = toolchain.compiler_executable,
        inputs = depset([header], transitive = [included.headers]),
        mnemonic = "CppPrecompile",
        outputs = [compiled],
        use_default_shell_env = True,
    )
    return [CcInfo(compilation_context = cc_common.create_compilation_context(
        headers = depset([header, compiled]),
        quote_includes = depset([header.dirname]),
    ))]

precompiled_header = rule(
    doc = "For targets that have the same `copts`, depend on this, and pass `-include precompiled_NAME.h`.",
    implementation = _precompiled_header,
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(doc = "Libraries whose headers the toolchain does not find.", providers = [CcInfo]),
        "src": attr.label(allow_single_file = [".h"]),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(),
)
