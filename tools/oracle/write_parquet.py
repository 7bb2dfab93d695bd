"""Writes the Parquet file that the table reader's test reads. It needs pyarrow."""

import datetime
import sys

import pyarrow as pa
import pyarrow.parquet as pq

table = pa.table(
    {
        "size": [1.5, None, -2000.0],
        "town": pa.array(["Köln", "a, b", None]).dictionary_encode(),
        "day": [datetime.date(2024, 1, 1), datetime.date(2024, 2, 1), None],
    }
)
pq.write_table(table, sys.argv[1], row_group_size=2)
