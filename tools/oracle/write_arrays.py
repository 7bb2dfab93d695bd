"""Has NumPy write the .npy files that core/io's tests read."""

import argparse
import pathlib

import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    counting = np.arange(12, dtype=np.float32).reshape(2, 3, 2)
    words = np.array([["", "café"], ["漢字", "a b"]])
    arrays = {
        "fortran": np.asfortranarray(counting),
        "big_endian": counting.astype(">f4"),
        "half": counting.astype(np.float16),
        "scalar": np.array(1 << 40, np.int64),
        "empty": np.zeros((0, 3), np.uint8),
        "bools": np.array([True, False]),
        "unicode": words,
        "unicode_big_endian_fortran": np.asfortranarray(words.astype(">U4")),
        "bytes": np.char.encode(words),
        "objects": np.array(["a"], object),
        "records": np.zeros(1, [("a", "f4")]),
        "complex_big_endian": np.array(1 + 2j, ">c8"),
        "dates": np.zeros(1, "M8[s]"),
    }
    for name, array in arrays.items():
        np.save(folder / name, array)
    for version in (1, 2, 3):
        with open(folder / f"version_{version}.npy", "wb") as file:
            np.lib.format.write_array(file, counting, (version, 0))


if __name__ == "__main__":
    main()
