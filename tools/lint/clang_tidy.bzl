"""Runs clang-tidy as one cached action for each source file."""

load("@runnel_conda//:paths.bzl", "GCC_FOLDER", "PREFIX")

_TOOLCHAIN_FLAGS = [
    "--target=x86_64-conda-linux-gnu",
    "--gcc-install-dir=" + GCC_FOLDER,
    "--sysroot=" + PREFIX + "/x86_64-conda-linux-gnu/sysroot",
    "-isystem" + PREFIX + "/include",
    "-DNDEBUG",
    "-Wall",
    "-Wextra",
]

def _clang_tidy(target, ctx):
    if CcInfo not in target or not hasattr(ctx.rule.files, "srcs"):
        return []
    context = cc_common.merge_compilation_contexts(compilation_contexts = [
        dependency[CcInfo].compilation_context
        for dependency in [target] + ctx.rule.attr.deps + getattr(ctx.rule.attr, "implementation_deps", [])
    ])
    stamps = []
    for source in ctx.rule.files.srcs:
        if not source.is_source or source.extension not in ("c", "cc"):
            continue
        if ctx.attr.only != "all" and source.short_path not in ctx.attr.only.split(","):
            continue
        stamp = ctx.actions.declare_file("{}.tidy/{}.ok".format(target.label.name, source.short_path))
        args = ctx.actions.args()
        args.add_all([stamp, ctx.file._clang_tidy, "--quiet", "--config-file", ctx.file._config, source, "--"])
        args.add("-std=c++20" if source.extension == "cc" else "-std=c11")
        args.add_all(_TOOLCHAIN_FLAGS)
        args.add_all(context.includes, format_each = "-I%s")
        args.add_all(context.quote_includes, format_each = "-iquote%s")
        args.add_all(context.defines, format_each = "-D%s")
        args.add('-DBAZEL_CURRENT_REPOSITORY=""')
        ctx.actions.run_shell(
            arguments = [args],
            command = 'stamp=$1; shift; "$@" >"$stamp" 2>&1 || { cat "$stamp"; exit 1; }',
            inputs = depset([source, ctx.file._clang_tidy, ctx.file._config], transitive = [context.headers]),
            mnemonic = "ClangTidy",
            outputs = [stamp],
            progress_message = "Linting " + source.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {
        "only": attr.string(default = "all", doc = "The paths to lint, with commas between them."),
        "_clang_tidy": attr.label(default = "@runnel_linters//:clang-tidy", allow_single_file = True),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
    },
)
