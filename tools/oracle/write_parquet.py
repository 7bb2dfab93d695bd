"""Writes the Parquet files that the table reader's test reads into a folder. It needs pyarrow."""

import datetime
import sys

import pyarrow as pa
import pyarrow.parquet as pq

towns = {
    "size": [1.5, None, -2000.0],
    "town": pa.array(["Köln", "a, b", None]).dictionary_encode(),
    "day": [datetime.date(2024, 1, 1), datetime.date(2024, 2, 1), None],
}
pq.write_table(pa.table(towns), f"{sys.argv[1]}/towns.parquet", row_group_size=2)

kinds = {
    "size": [1, -999],
    "single": pa.array([-99.9, 2.5], pa.float32()),
    "wait": pa.array([1500, 90_000], pa.duration("ms")),
    "clock": [datetime.time(1), None],
    "moment": pa.array([43_200_000, 86_400_000], pa.timestamp("ms", "Europe/Berlin")),
}
pq.write_table(pa.table(kinds), f"{sys.argv[1]}/kinds.parquet")
