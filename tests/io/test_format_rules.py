"""A file means what its format says."""

import datetime
import functools
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import deltalake
import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray
import zarr
from click.testing import CliRunner
from fsspec.implementations.local import LocalFileSystem
from moto.server import DomainDispatcherApplication

from daskmlp import ingest, read_dataset
from daskmlp.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def numbered(start, stop):
    return pa.table({"x": np.arange(start, stop)})


def write(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **options)


def values(path):
    return sorted(read_dataset(path).X.x.compute())


@contextmanager
def served(folder, outages=()):
    """Serve a folder with no ranges. The requests whose numbers are in `outages` get a 503."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            requests.append(self.path)
            return self.send_error(503) if len(requests) in outages else super().send_head()

    handler = functools.partial(Handler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("partitioned", [False, True])
def test_a_delta_table_has_only_its_live_rows(partitioned):
    def part(start):
        return numbered(start, start + 100).append_column("k", pa.array(["07", "a b"] * 50))

    options = {"partition_by": ["k"]} if partitioned else {}
    deltalake.write_deltalake("t", part(0), **options)
    deltalake.write_deltalake("t", part(100), mode="overwrite", **options)
    deltalake.DeltaTable("t").delete("x >= 150")
    read = read_dataset("t").X.compute().sort_values("x")
    assert read.x.tolist() == list(range(100, 150))
    assert read.k.tolist() == ["07", "a b"] * 25
    with pytest.raises(ValueError, match="Delta"):
        read_dataset("t/**/*.parquet")


@pytest.mark.parametrize(
    ("log", "name"),
    [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/hoodie.properties", "Hudi")],
)
def test_other_tables_with_a_log_are_refused_by_name(tmp_path, log, name):
    write(tmp_path / "t/data/0.parquet", numbered(0, 9))
    (tmp_path / "t" / log).parent.mkdir()
    (tmp_path / "t" / log).write_text("{}")
    with pytest.raises(ValueError, match=name):
        read_dataset("t")


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("format", [2, 3])
def test_packed_values_are_unpacked(format):
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 273.15, "_FillValue": -9999}
    kelvins = xarray.Dataset({"X": (("row", "column"), [[280.15], [np.nan]])})
    kelvins.to_zarr("t.zarr", encoding={"X": packing | {"chunks": (2, 1)}}, zarr_format=format)
    np.testing.assert_allclose(read_dataset("t.zarr").X, [[280.15], [np.nan]])


@pytest.mark.parametrize("path", ["out", "out/*", "out/**/*.parquet"])
def test_sparks_unfinished_parts_are_left_out(tmp_path, path):
    write(tmp_path / "out/part-0.parquet", numbered(0, 100))
    write(tmp_path / "out/_temporary/0/part-0.parquet", numbered(0, 100))
    assert values(path) == list(range(100))


def test_linked_folders_and_parts_with_no_suffix_are_read(tmp_path):
    write(tmp_path / "t/k=1/part-0.parquet", numbered(0, 10))
    write(tmp_path / "t/k=1/000000_0", numbered(10, 20))
    write(tmp_path / "elsewhere/part-0.parquet", numbered(20, 30))
    (tmp_path / "t/k=2").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "t/k=1/up").symlink_to(tmp_path / "t")
    assert values("t") == list(range(30))


def test_sparks_far_dates_are_unchanged(tmp_path):
    last = datetime.datetime(9999, 12, 31)
    write(tmp_path / "t.parquet", pa.table({"x": [last]}), use_deprecated_int96_timestamps=True)
    assert values("t.parquet") == [last]


@pytest.mark.parametrize("name", ["t.csv", "t.csv?download=true", "t.parquet?download=true"])
def test_a_server_that_ignores_ranges(tmp_path, name, small_partitions):
    numbered(0, 2000).to_pandas().assign(k="a").to_csv("t.csv", index=False)
    write(tmp_path / "t.parquet", numbered(0, 2000))
    with served(tmp_path) as url:
        assert values(f"{url}/{name}") == list(range(2000))


def test_long_ids_beside_floats_are_refused(tmp_path):
    write(tmp_path / "t/0.parquet", pa.table({"id": 10**18 + np.arange(3000), "x": [0.0] * 3000}))
    write(tmp_path / "t/1.parquet", pa.table({"id": [1.0], "x": [0.0]}))
    with pytest.raises(ValueError, match="would lose digits"):
        read_dataset("t", ids="id").ids.compute()


@pytest.mark.parametrize("damage", [*range(0, 20, 3), "cut"])
def test_a_damaged_chunk_is_named(tmp_path, damage):
    noise = np.random.default_rng(0).integers(256, size=(1000, 100), dtype=np.uint8)
    zarr.save_group("raw.zarr", X=noise)
    ingest(read_dataset("raw.zarr"), "s.zarr")
    data = bytearray((chunk := tmp_path / "s.zarr/X/c/0/0").read_bytes())
    if damage == "cut":
        del data[len(data) // 2 :]
    else:
        data[damage * 4096 : (damage + 1) * 4096] = bytes(4096)
    chunk.write_bytes(data)
    with pytest.raises(ValueError, match="damaged"):
        read_dataset("s.zarr").X.compute()


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_an_outage_at_any_moment_is_never_blamed_on_the_file(tmp_path, name):
    pd.DataFrame({"x": range(50), "k": "a"}).to_csv("t.csv", index=False)
    write(tmp_path / "t.parquet", numbered(0, 50))
    codes = set()
    for request in range(1, 16):
        with served(tmp_path, outages=[request]) as url:
            result = CliRunner().invoke(
                main, ["ingest", f"{url}/{name}", "--out", f"{request}.zarr"]
            )
        codes.add(result.exit_code)
        assert result.exit_code or values(f"{request}.zarr") == list(range(50))
    assert 1 in codes
    assert 2 not in codes


def test_a_file_system_that_takes_no_options_is_given_none(tmp_path):
    class Strict(LocalFileSystem):  # As SFTP's, which hands every option to paramiko.
        protocol = "strict"

        def __init__(self):
            super().__init__()

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("strict://"))

    fsspec.register_implementation("strict", Strict, clobber=True)
    write(tmp_path / "t.parquet", numbered(0, 9))
    assert values(f"strict://{tmp_path}/t.parquet") == list(range(9))


def test_a_busy_object_store_is_never_blamed_on_the_file(s3, monkeypatch):
    numbered(0, 50).to_pandas().to_parquet(f"{s3}/t.parquet")
    serve, requests = DomainDispatcherApplication.__call__, []

    def busy_once(application, request, respond):
        if "HTTP_RANGE" in request:
            requests.append(request)
            if len(requests) == 2:
                respond("503 Slow Down", [])
                return [b"<Error><Code>SlowDown</Code><Message>Slow down</Message></Error>"]
        return serve(application, request, respond)

    monkeypatch.setattr(DomainDispatcherApplication, "__call__", busy_once)
    result = CliRunner().invoke(main, ["ingest", f"{s3}/t.parquet", "--out", "t.zarr"])
    assert len(requests) >= 2
    assert result.exit_code == 1 or values("t.zarr") == list(range(50))
