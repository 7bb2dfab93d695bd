"""Generates C++ wrappers from the ops that libraries register."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

_SourcesInfo = provider("The source files of a library.", fields = ["paths"])

def _sources(_target, ctx):
    files = getattr(ctx.rule.files, "srcs", []) + getattr(ctx.rule.files, "hdrs", [])
    return [_SourcesInfo(paths = [file.path for file in files])]

_sources_aspect = aspect(implementation = _sources)

def _generate(ctx):
    args = ctx.actions.args()
    generator = ctx.executable.generator
    if ctx.file.emulator:
        args.add(generator)
    args.add(ctx.outputs.header, format = "--header=%s")
    args.add(ctx.outputs.source, format = "--source=%s")
    args.add("--include_internal_ops" if ctx.attr.include_internal_ops else "--noinclude_internal_ops")
    for library in ctx.attr.op_libs:
        args.add_all(library[_SourcesInfo].paths)
    ctx.actions.run(
        arguments = [args],
        executable = ctx.file.emulator or generator,
        mnemonic = "RunnelOpWrappers",
        outputs = [ctx.outputs.header, ctx.outputs.source],
        progress_message = "Generating " + ctx.outputs.header.short_path,
        tools = [generator],
    )

_generate_wrappers = rule(
    implementation = _generate,
    attrs = {
        "emulator": attr.label(allow_single_file = True),
        # Built for the target, so that the op libraries are not compiled a second time.
        "generator": attr.label(cfg = "target", executable = True),
        "header": attr.output(),
        "include_internal_ops": attr.bool(),
        "op_libs": attr.label_list(aspects = [_sources_aspect]),
        "source": attr.output(),
    },
)

def runnel_gen_op_wrappers_cc(name, op_lib_names, include_internal_ops = False, visibility = None, **kwargs):
    """A cc_library whose header, NAME.h, has a documented function in runnel::ops for each op.

    Args:
      name: The library's name.
      op_lib_names: Labels of cc_library targets, with alwayslink = True, whose own sources define
        the ops with RUNNEL_OP. The new library depends on them.
      include_internal_ops: Whether to wrap the ops whose names begin with an underscore too. They go
        into runnel::ops::internal, without it.
      visibility: The library's visibility.
      **kwargs: Passed to the cc_library.
    """
    helper = {"testonly": kwargs.get("testonly"), "visibility": ["//visibility:private"]}
    cc_binary(
        name = name + "_generator",
        deps = op_lib_names + [Label(":internal_main")],
        **helper
    )
    _generate_wrappers(
        name = name + "_sources",
        emulator = select({
            Label("@platforms//cpu:aarch64"): Label("@runnel_conda_aarch64//:emulate"),
            "//conditions:default": None,
        }),
        generator = name + "_generator",
        header = name + ".h",
        include_internal_ops = include_internal_ops,
        op_libs = op_lib_names,
        source = name + ".wrappers.cc",
        **helper
    )
    cc_library(
        name = name,
        srcs = [name + ".wrappers.cc"],
        hdrs = [name + ".h"],
        linkstatic = True,
        visibility = visibility,
        deps = op_lib_names + [Label(":internal_runtime")],
        **kwargs
    )
