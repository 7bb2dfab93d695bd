"""Writes compile_commands.json, which tells editors how each file is compiled."""

import json
import os
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def bazel(*arguments: str) -> str:
    command = [str(CHECKOUT / "tools/bazel"), *arguments]
    return subprocess.check_output(command, cwd=CHECKOUT, text=True)


def for_clang(arguments: list[str], external: str) -> list[str]:
    """Leaves out GCC's precompiled headers and own options, and says where its libraries are."""
    if "-include" in arguments:
        at = arguments.index("-include")
        arguments = arguments[:at] + arguments[at + 2 :]
    environment = Path(arguments[0]).parent.parent
    return [
        external + word.removeprefix("external") if word.startswith("external/") else word
        for word in arguments
        if not word.startswith(("-fvect-cost-model", "-fno-canonical", "-Wshadow", "-Werror"))
    ] + [
        f"-isystem{environment}/include",
        f"--sysroot={environment}/x86_64-conda-linux-gnu/sysroot",
    ]


def main() -> None:
    external = os.path.join(bazel("info", "output_base").strip(), "external")
    query = bazel("aquery", "mnemonic(CppCompile, //...)", "--output=jsonproto")
    commands = []
    for action in json.loads(query)["actions"]:
        arguments = for_clang(action["arguments"], external)
        source = arguments[arguments.index("-c") + 1]
        commands.append({"directory": str(CHECKOUT), "file": source, "arguments": arguments})
    (CHECKOUT / "compile_commands.json").write_text(json.dumps(commands, indent=1))


if __name__ == "__main__":
    main()
