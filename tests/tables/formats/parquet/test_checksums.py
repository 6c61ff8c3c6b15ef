"""A Parquet page that no longer matches its checksum is refused."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import normcli


def test_one_changed_value_is_refused_by_every_pass():
    values = np.arange(100) + 0.5
    plain = {"compression": "none", "use_dictionary": False, "write_page_checksum": True}
    pq.write_table(pa.table({"x": values}), "t.parquet", **plain)
    stats = normcli.fit("t.parquet")
    assert stats.summary()["center"].to_list() == [50]
    stored = Path("t.parquet").read_bytes()
    Path("t.parquet").write_bytes(stored.replace(values[7].tobytes(), values[8].tobytes(), 1))
    assert pq.read_table("t.parquet")["x"][7].as_py() == 8.5
    for read in (normcli.fit, stats.apply, stats.check):
        with pytest.raises(normcli.DataError, match=r"t\.parquet: damaged"):
            read("t.parquet")
