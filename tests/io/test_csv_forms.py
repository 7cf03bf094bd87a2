"""One table, saved in the ways that people and their programs save it."""

import csv
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from daskmlp import CSVOptions, read_dataset

ROLES = {"target": "label", "weight": "weight", "ids": "id"}


def saved(**options):
    return lambda table: table.to_csv(index=False, **options)


def edited(edit, **options):
    return lambda table: edit(table.to_csv(index=False, **options))


FORMS = {
    "plain": (saved(), {}),
    "semicolons": (saved(sep=";"), {}),
    "tabs": (saved(sep="\t"), {}),
    "bars": (saved(sep="|"), {}),
    "spaces": (saved(sep=" ", na_rep="?"), {"separator": "space"}),
    "all quoted": (saved(sep=";", quoting=csv.QUOTE_ALL), {}),
    "crlf": (saved(lineterminator="\r\n"), {}),
    "cr": (saved(lineterminator="\r"), {}),
    "mixed line ends": (edited(lambda t: t.replace("\n", "\r\n", 9)), {}),
    "no last line end": (edited(str.rstrip), {}),
    "byte-order mark": (edited(lambda t: "\ufeff" + t, quoting=csv.QUOTE_ALL), {}),
    "space after commas": (edited(lambda t: t.replace(",", ", "), na_rep="?"), {}),
    "NA": (saved(na_rep="NA"), {}),
    "own missing": (saved(na_rep="-999"), {"missing": ["-999"]}),
    "empty rows": (edited(lambda t: t.replace("\n", "\n\n  \n", 3) + ",,,,,,\n  \n"), {}),
    "last column empty": (lambda table: saved(lineterminator="\n")(table).replace("\n", ",\n"), {}),
    "title": (edited(lambda t: "Sales report\n\n" + t), {}),
    "padded title": (edited(lambda t: "Sales report,,,,,,\n,,,,,,\n" + t), {}),
    "skipped": (edited(lambda t: "a,b,c,d,e,f,g\n\n" + t), {"skip_rows": 2}),
    "decimal comma": (saved(sep=";", decimal=","), {"decimal": ","}),
    "exponents": (saved(float_format="%.8e"), {}),
    "capital booleans": (edited(lambda t: t.replace("True", "TRUE").replace("False", "false")), {}),
    "day first": (saved(date_format="%d/%m/%Y"), {}),
    "month first": (saved(date_format="%m/%d/%Y"), {}),
    "dotted dates": (saved(date_format="%d.%m.%Y"), {}),
    "month names": (saved(date_format="%d %b %Y"), {}),
    "short years": (saved(date_format="%d/%m/%y"), {"date_format": "%d/%m/%y"}),
    "dates of digits": (saved(date_format="%Y%m%d"), {"date_format": "%Y%m%d"}),
    "zones": (saved(date_format="%Y-%m-%dT02:00:00+02:00"), {}),
    "split accents": (edited(lambda t: unicodedata.normalize("NFD", t)), {}),
    "no-break spaces": (edited(lambda t: t.replace("New York", "New\xa0York", 1)), {}),
    "cp1252": (saved(), {"encoding": "cp1252"}),
    "utf-16": (saved(sep="\t"), {"encoding": "utf-16"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(tmp_path, table, whole, small_partitions, form):
    save, options = FORMS[form]
    path = tmp_path / "data.csv"
    path.write_bytes(save(table).encode(options.get("encoding", "utf-8")))
    data = read_dataset(path, csv=CSVOptions(**options), **ROLES)
    assert data.X.npartitions > 3
    assert_frame_equal(whole(data), table)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip", "zst", "lz4"])
def test_compressed_files_are_split_too(tmp_path, table, whole, small_partitions, suffix):
    path = tmp_path / f"data.csv.{suffix}"
    if suffix in ("zst", "lz4"):
        with pa.output_stream(str(path)) as stream:
            stream.write(table.to_csv(index=False).encode())
    else:
        table.to_csv(path, index=False)
    data = read_dataset(path, **ROLES)
    backwards = [part.compute() for part in reversed(list(data.ids.partitions))]
    assert len(backwards) > 3
    assert pd.concat(backwards[::-1])["id"].tolist() == table["id"].tolist()
    assert_frame_equal(whole(data), table)


def test_a_zip_file_may_hold_a_macs_litter_but_not_two_tables(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("__MACOSX/._a.csv", "litter")
        archive.writestr("a.csv", "a,b\n1,2\n")
    assert read_dataset(tmp_path / "a.zip").X.compute().to_numpy().tolist() == [[1, 2]]
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("b.csv", "a,b\n1,2\n")
    with pytest.raises(ValueError, match="holds 2 files"):
        read_dataset(tmp_path / "a.zip")


@pytest.mark.parametrize("name", ["data.csv", "data.csv.gz"])
@pytest.mark.parametrize(
    "notes",
    [
        ["two\nlines", 'a "quote", and\r\nmore', "plain", '""', "\n1,looks like a row\n2,too\n"],
        ["\n", ",\n,"],  # No quote here shows whether it opens or closes.
    ],
)
def test_cuts_respect_quoted_line_breaks(tmp_path, whole, small_partitions, name, notes):
    picks = np.random.default_rng(0).integers(len(notes), size=1500)
    table = pd.DataFrame({"note": [notes[pick] for pick in picks], "n": np.arange(1500.0)})
    table.to_csv(tmp_path / name, index=False)
    data = read_dataset(tmp_path / name, ids="note")
    assert data.X.npartitions > 5
    assert_frame_equal(whole(data), table)


def test_a_quote_inside_a_bare_cell_is_text(tmp_path, small_partitions):
    (tmp_path / "a.csv").write_text("n,item\n" + '1,5" nails\n2,"a\nb"\n' * 600)
    items = read_dataset(tmp_path / "a.csv").X["item"].compute()
    assert items.tolist() == ['5" nails', "a\nb"] * 600


def test_a_file_with_no_header_has_numbered_columns(tmp_path):
    (tmp_path / "a.data").write_text(
        "39, State-gov, ?, <=50K\n50, ?, 13, >50K\n38, Private, 9, >50K\n\n"
    )
    data = read_dataset(tmp_path / "a.data", target="column4")
    assert data.y.compute().tolist() == ["<=50K", ">50K", ">50K"]
    assert data.X.isna().sum().compute().to_dict() == {"column1": 0, "column2": 1, "column3": 1}


def test_decimal_commas_among_a_spreadsheets_padding(tmp_path):
    (tmp_path / "air.csv").write_text(
        "Date;Time;CO(GT);S1;;,,,\n12/03/2004;18.00.00;2,6;1360;;\n"
        "13/03/2004;19.00.00;-200,0;1292;;,\n;;;;;,,,\n"
    )
    X = read_dataset(tmp_path / "air.csv", csv=CSVOptions(missing="-200")).X.compute()
    assert list(X) == ["Date", "Time", "CO(GT)", "S1"]
    assert X["Date"].dt.day.tolist() == [12, 13]
    assert X["Time"].tolist() == ["18.00.00", "19.00.00"]
    np.testing.assert_array_equal(X["CO(GT)"], [2.6, np.nan])


def test_a_row_that_begins_with_a_hash_is_a_row(tmp_path):
    (tmp_path / "a.csv").write_text("tag,n\nred,1\n#blue,2\ngreen,3\n")
    assert read_dataset(tmp_path / "a.csv").X["n"].compute().tolist() == [1, 2, 3]


def test_what_is_left_out_or_doubtful_is_reported(tmp_path, caplog):
    (tmp_path / "a.csv").write_text("Report\n,shop,n\n0,a,1\n,,\n1,b,2\n")
    assert list(read_dataset(tmp_path / "a.csv").X.compute()) == ["shop", "n"]
    for phrase in ("header is on line 2", "no name in the header", "no values"):
        assert phrase in caplog.text


def test_a_folder_is_read_in_natural_order_and_matched_by_name(tmp_path, table, whole):
    table[:0].to_csv(tmp_path / "part-0.csv", index=False)
    table[:100].to_csv(tmp_path / "part-2.csv", index=False)
    table[100:200].iloc[:, ::-1].to_csv(tmp_path / "part-10.csv.gz", index=False)
    table[200:].rename(columns=str.upper).to_csv(tmp_path / "part-11.CSV", index=False)
    for name in ("part-3.csv", "_SUCCESS", "README.md"):
        (tmp_path / name).touch()
    for path in (tmp_path, tmp_path / "part-*"):
        data = read_dataset(path, **ROLES)
        assert data.X.npartitions == 1
        assert_frame_equal(whole(data), table)


def test_a_column_that_starts_empty_is_judged_by_later_rows(tmp_path):
    (tmp_path / "1.csv").write_text("n,note\n1,\n2,\n")
    (tmp_path / "2.csv").write_text("n,note\n3,late\n")
    assert read_dataset(tmp_path).X["note"].compute().dropna().tolist() == ["late"]


@pytest.mark.parametrize("header", ["", "a;b\n"])
def test_decimal_commas_in_every_cell_are_not_separators(tmp_path, header):
    (tmp_path / "a.csv").write_text(header + "1,5;2,5\n3,5;4,5\n")
    X = read_dataset(tmp_path / "a.csv", csv=CSVOptions(decimal=",")).X.compute()
    assert X.to_numpy().tolist() == [[1.5, 2.5], [3.5, 4.5]]
