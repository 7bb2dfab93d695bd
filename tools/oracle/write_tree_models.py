#!/usr/bin/env python3
"""Writes the small models that are checked in, each with its library's answers."""

from __future__ import annotations

import argparse
from pathlib import Path

from tree_models import CASES, write

EXPLAINED_ROWS = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    folder = parser.parse_args().out
    folder.mkdir(parents=True, exist_ok=True)
    for case in CASES:
        if not case.is_checked_in:
            continue
        answers = write(case, folder, small=True)
        lines = [
            " ".join(f"{number:.11g}" for number in answers.predictions.flat),
            " ".join(f"{number:.7g}" for number in answers.shap[:EXPLAINED_ROWS].flat),
        ]
        (folder / case.file).with_suffix(".answers").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
