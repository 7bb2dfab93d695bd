"""Times reading, parsing and batching TFRecords beside tf.data. Each reads the other's files.

Usage: TF_PYTHON input_pipeline.py bazel-bin/benchmarks/input
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tensorflow as tf

BATCH = 256
THREADS = 2
ROUNDS = 5
# Records, floats in each, and whether the file is gzipped.
CASES = [(1_000_000, 16, False), (100_000, 784, False), (100_000, 784, True)]


def write_with_runnel(program: str, path: Path, records: int, floats: int, gzip: bool) -> None:
    subprocess.run(
        [program, "write", str(path), str(records), str(floats)] + ["gzip"] * gzip, check=True
    )


def write_with_tensorflow(path: Path, records: int, floats: int, gzip: bool) -> None:
    with tf.io.TFRecordWriter(str(path), "GZIP" if gzip else "") as writer:
        for i in range(records):
            example = tf.train.Example()
            features = example.features.feature
            features["x"].float_list.value.extend((i + j) % 97 for j in range(floats))
            features["label"].int64_list.value.append(i % 10)
            features["name"].bytes_list.value.append(f"row {i}".encode())
            writer.write(example.SerializeToString())


def read_with_runnel(
    program: str, path: Path, floats: int, threads: int = 1
) -> tuple[float, float, float]:
    """Returns the seconds, the checksum and the peak memory in MB."""
    command = ["/usr/bin/time", "-f", "%M", program, "read", str(path), str(floats), str(threads)]
    result = subprocess.run(command, check=True, capture_output=True, text=True)
    reply = json.loads(result.stdout)
    return reply["seconds"], reply["checksum"], int(result.stderr) / 1024


def read_with_tensorflow(
    path: Path, floats: int, gzip: bool, parallel: bool
) -> tuple[float, float]:
    """Returns the seconds and the checksum. The loop runs in the graph, not in Python."""
    features = {
        "x": tf.io.FixedLenFeature([floats], tf.float32),
        "label": tf.io.FixedLenFeature([], tf.int64),
        "name": tf.io.FixedLenFeature([], tf.string),
    }
    batches = tf.data.TFRecordDataset(str(path), "GZIP" if gzip else "").batch(BATCH).prefetch(4)
    batches = batches.map(
        lambda records: tf.io.parse_example(records, features), THREADS if parallel else None
    )

    def add(total: tf.Tensor, batch: dict[str, tf.Tensor]) -> tf.Tensor:
        ends = [batch["x"][-1, -1], batch["label"][-1], tf.strings.length(batch["name"][-1])]
        return total + tf.add_n([tf.cast(end, tf.float64) for end in ends])

    checksum = tf.function(lambda: batches.prefetch(4).reduce(tf.constant(0, tf.float64), add))
    traced = checksum.get_concrete_function()
    start = time.perf_counter()
    total = float(traced())
    return time.perf_counter() - start, total


def check_exchange(program: str, path: Path) -> None:
    for gzip in (False, True):
        write_with_tensorflow(path, 1000, 16, gzip)
        sums = {
            read_with_runnel(program, path, 16)[1],
            read_with_tensorflow(path, 16, gzip, False)[1],
        }
        write_with_runnel(program, path, 1000, 16, gzip)
        sums.add(read_with_tensorflow(path, 16, gzip, False)[1])
        if len(sums) != 1:
            sys.exit(f"the two read different values: {sums}")
    print("Each reads the other's files, plain and gzipped.\n")


def compare(program: str, path: Path, records: int, floats: int, gzip: bool) -> str:
    write_with_runnel(program, path, records // 10, floats, gzip)
    small_memory = read_with_runnel(program, path, floats)[2]
    write_with_runnel(program, path, records, floats, gzip)
    ours, prefetched, serial, parallel = [], [], [], []
    for _ in range(ROUNDS):
        ours.append(read_with_runnel(program, path, floats))
        prefetched.append(read_with_runnel(program, path, floats, THREADS))
        serial.append(read_with_tensorflow(path, floats, gzip, False))
        parallel.append(read_with_tensorflow(path, floats, gzip, True))
    if ours[0][1] != serial[0][1]:
        sys.exit("the two read different values")
    our_time = min(statistics.median(run[0] for run in runs) for runs in (ours, prefetched))
    their_time = min(statistics.median(run[0] for run in runs) for runs in (serial, parallel))
    return (
        f"| {records:,} of {floats} floats{', gzipped' * gzip} | {our_time:.3f} s "
        f"| {their_time:.3f} s | {their_time / our_time:.1f} "
        f"| {small_memory:.0f} MB, {ours[0][2]:.0f} MB |"
    )


def main(program: str) -> None:
    tf.config.threading.set_inter_op_parallelism_threads(THREADS)
    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "records"
        check_exchange(program, path)
        print(
            "| Records | Runnel | tf.data | Ratio | Runnel's peak memory on a tenth, and on all |"
        )
        print("| --- | --- | --- | --- | --- |")
        for records, floats, gzip in CASES:
            print(compare(program, path, records, floats, gzip))


if __name__ == "__main__":
    main(sys.argv[1])
