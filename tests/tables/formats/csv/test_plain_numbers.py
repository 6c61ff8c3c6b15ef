"""The look at raw bytes either declines, or concludes what a look at every cell would."""

import csv
import io
import random

import polars as pl

from normcli import ReadOptions
from normcli.tables.cells.marks import count_marks, find_style
from normcli.tables.formats.csv.plain_numbers import plain_marks
from normcli.tables.formats.csv.records import Dialect

PLAIN = ["1", "-20", "1.5", "2.000", "0.125", "1e-3", "1.250e3", "", "NA", "a b", "v1.2", "1.2.3"]
MARKED = ["1,5", "1,200", "1 200.5", "1'200", "1\u00a0200", "1\u202f200,5", "1,2,3", " 1.5", "a\nb"]


def test_it_agrees_with_the_cells():
    draw, decided = random.Random(0), 0
    for _ in range(400):
        pool = draw.sample(PLAIN, 3) + draw.sample(MARKED, draw.randrange(2))
        cells = [draw.choices(pool, k=3) for _ in range(draw.randrange(1, 6))]
        separator, end = draw.choice(",;\t| "), draw.choice(["\n", "\r\n", "\r"])
        quoting = draw.choice([csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL])
        text = io.StringIO()
        csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting).writerows(cells)
        if "a\nb" in pool and end == "\r":
            continue
        if quick := plain_marks(text.getvalue().encode(), Dialect(separator, end[-1])):
            full, decided = count_marks(pl.DataFrame(cells, orient="row")), decided + 1
            assert quick.marks == full.marks, text.getvalue()
            assert find_style(quick, ReadOptions(), None) == find_style(full, ReadOptions(), None)
    assert decided > 100
