"""Makes the archive from which Runnel is used without Bazel."""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@runnel_conda//:paths.bzl", "PREFIX")

# A cc_binary would leave out each object that nothing refers to, which here is all of them.
# Those that `linked` has stay out, since they are in the libraries `beside` it.
def _link_every_object(ctx, name, info, exports, beside = [], linked = CcInfo()):
    elsewhere = {each.owner: True for each in linked.linking_context.linker_inputs.to_list()}
    objects = []
    flags = [file.path for file in beside]
    for each in info.linking_context.linker_inputs.to_list():
        flags += each.user_link_flags
        for library in [] if each.owner in elsewhere else each.libraries:
            objects += library.pic_objects
    toolchain = find_cc_toolchain(ctx)
    return cc_common.link(
        name = ctx.label.name + "_files/" + name,
        actions = ctx.actions,
        additional_inputs = [exports] + beside,
        cc_toolchain = toolchain,
        compilation_outputs = cc_common.create_compilation_outputs(objects = depset(objects), pic_objects = depset(objects)),
        feature_configuration = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain),
        output_type = "dynamic_library",
        user_link_flags = flags + [
            "-Wl,-soname,lib{}.so".format(name),
            "-Wl,--no-undefined",
            "-Wl,--version-script=" + exports.path,
        ],
    ).library_to_link.resolved_symlink_dynamic_library

def _library_folder(ctx):
    flags = ctx.attr._runtime[CcInfo].linking_context.linker_inputs.to_list()[0].user_link_flags
    return [flag.removeprefix("-L") for flag in flags if flag.startswith("-L")][0]

def _runnel_package(ctx):
    merged = cc_common.merge_cc_infos(cc_infos = [each[CcInfo] for each in ctx.attr.libraries])
    runnel = _link_every_object(ctx, "runnel", merged, ctx.file._exports)
    with_text = cc_common.merge_cc_infos(cc_infos = [merged, ctx.attr.text[CcInfo]])
    text = _link_every_object(ctx, "runnel_text", ctx.attr.text[CcInfo], ctx.file._exports, [runnel], merged)
    serving = ctx.attr.serving[CcInfo]
    shared = ctx.files.plugins + [
        runnel,
        text,
        _link_every_object(ctx, "runnel_c", ctx.attr.c_api[CcInfo], ctx.file.c_exports, [runnel], merged),
        _link_every_object(ctx, "runnel_serving", serving, ctx.file._exports, [text, runnel], with_text),
    ]
    context = cc_common.merge_cc_infos(cc_infos = [with_text, serving]).compilation_context
    ctx.actions.run(
        arguments = [ctx.outputs.archive.path],
        env = {
            "COMMAND": ctx.executable.command.path,
            "ENVIRONMENT": PREFIX,
            "HEADERS": " ".join(ctx.attr.headers),
            "INCLUDE_FLAGS": " ".join(["-I" + folder for folder in context.includes.to_list()]),
            "LIBRARIES": " ".join([file.path for file in shared]),
            "PATH": "/usr/bin:/bin",
            "TARGET_LIBRARIES": _library_folder(ctx),
            "TOOL_PREFIX": find_cc_toolchain(ctx).compiler_executable.removesuffix("gcc"),
        },
        executable = ctx.file._assemble,
        # Each change would add a copy to the cache.
        execution_requirements = {"no-cache": ""},
        inputs = depset(shared + [ctx.executable.command] + ctx.files._parts, transitive = [context.headers]),
        mnemonic = "RunnelPackage",
        outputs = [ctx.outputs.archive],
    )
    return [DefaultInfo(files = depset([ctx.outputs.archive]))]

runnel_package = rule(
    implementation = _runnel_package,
    attrs = {
        "archive": attr.output(),
        "c_api": attr.label(providers = [CcInfo]),
        "c_exports": attr.label(allow_single_file = True),
        "command": attr.label(cfg = "target", executable = True),
        "headers": attr.string_list(doc = "As programs include them. What they include comes along."),
        "libraries": attr.label_list(providers = [CcInfo]),
        "plugins": attr.label_list(),
        "serving": attr.label(providers = [CcInfo]),
        "text": attr.label(providers = [CcInfo]),
        "_assemble": attr.label(default = ":assemble.sh", allow_single_file = True),
        "_exports": attr.label(default = ":exports.lds", allow_single_file = True),
        "_parts": attr.label(default = ":parts"),
        "_runtime": attr.label(default = "//tools/toolchains:runtime"),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(),
)
