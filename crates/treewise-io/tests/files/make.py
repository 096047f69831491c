"""Writes the files in this folder, which need a zstd encoder."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

halves = [row / 2 if row % 7 else None for row in range(300)]
table = pa.table({"half": halves, "letter": list("abc") * 100})
for version in (1, 2):
    pq.write_table(
        table,
        Path(__file__).with_name(f"zstd-{version}.parquet"),
        compression="zstd",
        data_page_version=f"{version}.0",
        row_group_size=200,
        use_dictionary=["letter"],
    )
