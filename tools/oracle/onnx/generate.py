#!/usr/bin/env python3
"""Writes FAMILY.cases, for //cc/onnx:cases_test, from the `record` of each module in families/."""

import argparse
import importlib
from pathlib import Path

from recorder import Recorder

FAMILIES = sorted(path.stem for path in Path(__file__).with_name("families").glob("[a-z]*.py"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=FAMILIES, default=FAMILIES)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for family in args.only:
        recorder = Recorder(family, args.seed)
        importlib.import_module(f"families.{family}").record(recorder)
        (args.out / f"{family}.cases").write_bytes(recorder.serialize())
        print(f"{family}: {len(recorder.cases)} cases")


if __name__ == "__main__":
    main()
