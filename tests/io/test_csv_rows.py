import csv
import io
import itertools

from hypothesis import example, given, settings
from hypothesis import strategies as st

from daskmlp.io.formats.csv_cuts import row_ends, split
from daskmlp.io.formats.csv_text import TextFile
from daskmlp.io.listing import list_files
from daskmlp.io.locations import Location


def parsed(data):
    return list(csv.reader(io.StringIO(data.decode(), newline="")))


@given(st.text('a,"\n\r', max_size=30))
@settings(max_examples=300, deadline=None, database=None)
def test_rows_end_where_pythons_reader_ends_them(text):
    data = text.encode()
    edges = [0, *row_ends(data, ",")]
    rows = [parsed(data[start:stop]) for start, stop in itertools.pairwise(edges)]
    assert rows + [[row] for row in parsed(data[edges[-1] :])] == [[row] for row in parsed(data)]


@given(st.lists(st.lists(st.text('a,"\n', max_size=4), min_size=2, max_size=2)), st.integers(1, 20))
@example([["a", "a\na"]], 1)
@settings(max_examples=150, deadline=None, database=None)
def test_blocks_hold_whole_rows(rows, size):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    place = Location.of("memory://blocks.csv")
    place.fs.pipe_file(place.path, text.getvalue().removesuffix("\n").encode())
    file = TextFile(list_files(place, ())[0], "utf-8")
    assert [row for cut in split(file, 0, size, ",") for row in parsed(file.read(*cut))] == rows
