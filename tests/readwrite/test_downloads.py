import functools
import hashlib
import http.server
import os
import threading

import pytest

import hypertempo as ht
from hypertempo import readwrite
from hypertempo.readwrite import downloads

CONTENT = b"0 1 2\n20 1 2\n40 2 3\n"


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """The folder behind a loopback server, which stands in for the publisher in every test here."""
    (folder := tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(downloads, "HOST", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    entry = downloads.Dataset("tiny-2000", "tiny.dat", hashlib.sha256(CONTENT).hexdigest(), "CC0", "this test")
    monkeypatch.setitem(downloads.DATASETS, "tiny", entry)
    monkeypatch.delenv("HYPERTEMPO_DATA", raising=False)
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    return tmp_path / "cache/tiny-2000"


def test_a_download_is_cached_and_credited(served, cache, capsys):
    (served / "tiny.dat").write_bytes(CONTENT)
    record = readwrite.dataset("tiny")
    assert (len(record), (cache / "tiny.dat").read_bytes()) == (2, CONTENT)
    assert "under CC0. Cite this test." in record.notes[0]
    shown = capsys.readouterr()
    assert record.notes[0] in shown.err and not shown.out
    (served / "tiny.dat").unlink()
    assert readwrite.dataset("tiny-2000", quiet=True) == record


def test_a_download_gets_the_users_umask(served, cache):
    (served / "tiny.dat").write_bytes(CONTENT)
    before = os.umask(0o027)
    try:
        assert readwrite.dataset_path("tiny").stat().st_mode & 0o777 == 0o640
    finally:
        os.umask(before)


def test_a_wrong_download_is_not_kept(served, cache):
    (served / "tiny.dat").write_bytes(CONTENT[:-3])
    with pytest.raises(ht.HypertempoError, match="checksum"):
        readwrite.dataset("tiny")
    assert not list(cache.iterdir())


def test_a_failed_download_says_which_file_to_put_where(cache):
    with pytest.raises(ht.HypertempoError, match=f"tiny.dat and save it as {cache / 'tiny.dat'}"):
        readwrite.dataset("tiny")


def test_the_data_folder_is_used_and_never_overwritten(served, cache, tmp_path, monkeypatch):
    monkeypatch.setenv("HYPERTEMPO_DATA", str(tmp_path))
    (tmp_path / "tiny.dat").write_bytes(CONTENT)
    assert readwrite.dataset_path("tiny") == tmp_path / "tiny.dat"
    (tmp_path / "tiny.dat").write_text("edited")
    with pytest.raises(ht.HypertempoError, match="checksum differs"):
        readwrite.dataset("tiny")
    assert (tmp_path / "tiny.dat").read_text() == "edited"


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ht.HypertempoError, match="'workplace'"):
        readwrite.dataset("office")


def test_the_checksums_are_those_of_the_published_files(data):
    for name, entry in downloads.DATASETS.items():
        assert readwrite.dataset_path(name) == data / entry.folder / entry.file
    assert len(readwrite.dataset("workplace").nodes) == 92
