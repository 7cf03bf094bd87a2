import gzip

import pytest

from daskmlp import CSVOptions, read_dataset
from daskmlp.execution import sizes
from daskmlp.io import limits
from daskmlp.io.formats import csv

GOOD = "a,b,c\n" + "1,2.5,x\n" * 5
CASES = {
    "short row": (
        GOOD + "1,2\n" + "1,2,x\n",
        {},
        r"line 7: '1,2' has 2 cells, but the table has 3",
    ),
    "long row": ("a,b,c\n\n1,2,x\n1,2,x,y\n1,2,x\n", {}, "line 4: .* has 4 cells"),
    "wider after a while": ("1,2\n" * 3 + "1,2,3\n" * 50, {}, "line 4: .* has 3 cells"),
    "stray word": (GOOD + "1,oops,x\n", {}, "line 7: 'oops' in column 'b' is not a number.*--miss"),
    "stray first": ("a,b\n#DIV/0!,1\n1,2\n2,3\n", {}, "line 2: '#DIV/0!' in column 'a'"),
    "mostly one word": (
        "a,b\n" + "none,1\n" * 50 + "".join(f"{n},1\n" for n in range(20)),
        {},
        "line 2: 'none' in column 'a'.*--text 'a'",
    ),
    "after a quoted break": ('a,b\n1,"x\r\ny"\n2,z\nq,z\n', {}, "line 5: 'q'"),
    "point among commas": ("a;b\n1,5;1\n1.234;2\n", {"decimal": ","}, "line 3: '1.234'"),
    "units row": ("a,b\nkg,m\n1,2\n3,4\n", {}, "line 2: 'kg'.*if it holds units"),
    "day or month": ("d,n\n01/02/2024,1\n03/04/2024,2\n", {}, "line 2: .*--date-format '%d/%m/%Y'"),
    "bad date": ("d,n\n2024-01-02,1\n2024-02-30,2\n", {}, "line 3: '2024-02-30'.* not a date"),
    "open quote": (GOOD + '1,2,"x\n1,2,y\n', {}, "line 7: a quote opens"),
    "two stray quotes": (GOOD + '1,2,"x\n1,2,y\n1,2,"z\n', {}, "line 7: a quote opens"),
    "spaces": ("2 1 38.5 ?\n1 1 39.2 88\n", {}, "one column.*--separator ' '"),
    "quoted whole": (
        '"a;""b"""\r\n"1;""x"""\r\n',
        {},
        "one column, because every line is in quotes",
    ),
    "commas or semicolons": ("1,5;2,5\n2,5;3,5\n", {}, "line 1: .*--separator, and --decimal"),
    "space before quotes": ('a, b\n1, "2"\n3, "4"\n', {}, "line 2: .* is not a number"),
    "same name twice": ("a,a,b\n1,2,3\n", {}, "2 columns named 'a'"),
    "empty": ("\n\n", {}, "is empty"),
    "header only": ("a,b\n", {}, "no rows of data"),
    "long line": (GOOD + "1,2," + "x" * 2**20 + "\n", {}, "line 7: .*longer than the limit"),
    "no line ends": ("x" * 5 * 2**20, {}, "line 1: .*longer than the limit"),
    "too wide": (("1," * limits.MAX_COLUMNS + "1\n") * 2, {}, "more columns than the limit"),
    "cp1252": ((GOOD + "1,2,é\n").encode("cp1252"), {}, "line 7: byte 0xe9.*--encoding"),
    "utf-16": (GOOD.encode("utf-16"), {}, "--encoding utf-16"),
    "wrong encoding": (GOOD + "1,2,é\n", {"encoding": "ascii"}, "is not ascii text"),
}


@pytest.mark.parametrize("case", CASES)
def test_bad_input_is_named_with_its_file_place_and_fix(tmp_path, case, refused):
    text, options, message = CASES[case]
    (tmp_path / "bad.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    with refused(ValueError, match=r"bad\.csv.*" + message):
        read_dataset(tmp_path / "bad.csv", csv=CSVOptions(**options))


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
@pytest.mark.parametrize(("line", "message"), [("7,oops", "'oops' in"), ("7", "has 1 cell")])
def test_a_fault_beyond_the_sample_is_found_with_its_line(
    tmp_path, monkeypatch, name, line, message
):
    monkeypatch.setattr(sizes, "PARTITION_BYTES", 2**21)
    text = ("a,b\r\n" + "1234567,1234567\r\n" * 150_000 + line + "\r\n1,2\r\n").encode()
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    monkeypatch.setattr(csv, "_SMALL_BYTES", 0)
    data = read_dataset(tmp_path / name)
    with pytest.raises(ValueError, match=f"line 150,002: .*{message}"):
        data.X.compute()


def test_a_cut_off_gzip_file_is_refused(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(GOOD.encode())[:-12])
    with pytest.raises(ValueError, match="cannot be decompressed"):
        read_dataset(tmp_path / "a.csv.gz")


def test_a_file_that_lacks_a_column_is_named(tmp_path):
    (tmp_path / "1.csv").write_text(GOOD)
    (tmp_path / "2.csv").write_text("a,c\n1,x\n")
    with pytest.raises(ValueError, match=r"2\.csv has no column 'b'"):
        read_dataset(tmp_path)


def test_a_misplaced_header_is_pointed_out(tmp_path, refused):
    (tmp_path / "a.csv").write_text("Details,,Values\n" + GOOD)
    with refused(ValueError, match=r"no column 'c'.*--skip-rows 1"):
        read_dataset(tmp_path / "a.csv", target="c")


def test_the_options_that_messages_name_do_work(tmp_path):
    (tmp_path / "a.csv").write_text("d,t,code\n01/02/2024,03/04/2024 10:30,12\n02/02/2024,,NA\n")
    options = CSVOptions(date_format="%d/%m/%Y", text="code")
    X = read_dataset(tmp_path / "a.csv", csv=options).X.compute()
    assert (X["d"][0].month, X["t"][0].month, X["code"].tolist()) == (2, 4, ["12", "NA"])


@pytest.mark.parametrize(
    "option",
    [
        {"separator": ";;"},
        {"decimal": ";"},
        {"skip_rows": -1},
        {"encoding": "x"},
        {"date_format": "d"},
    ],
)
def test_bad_options_are_named_by_their_flags(option, refused):
    with refused(ValueError, match="--" + next(iter(option)).replace("_", "-")):
        CSVOptions(**option)
