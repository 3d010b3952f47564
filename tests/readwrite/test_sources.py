import bz2
import gzip
import io
import lzma
import random
import subprocess
import sys
import tarfile
import zipfile

import pytest

import hypertempo as ht
from hypertempo import readwrite

TEXT = "".join(f"{t} a b{t % 7}\n" for t in range(0, 4000, 20)).encode()
THREE = {
    "x-nverts.txt": b"2\n1\n3\n2\n",
    "x-simplices.txt": b"1\n2\n3\n1\n2\n3\n2\n1\n",
    "x-times.txt": b"4\n1\n2\n4\n",
}
GROUPS = [(1, (3,)), (2, (1, 2, 3)), (4, (1, 2)), (4, (1, 2))]


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": lambda text: zipped({"a.dat": text, "__MACOSX/._a.dat": b"\0", "README.txt": b"Hello"}),
    "tgz": lambda text: gzip.compress(tarred({"./days/a.gz": gzip.compress(text)})),
}


@pytest.mark.parametrize("kind", PACKERS)
def test_packed_whole_and_truncated(kind, read_text):
    packed = PACKERS[kind](TEXT)
    assert read_text(packed) == read_text(TEXT)
    for length in (12, len(packed) // 2, len(packed) - 3):
        with pytest.raises(ht.HypertempoError, match="truncated"):
            read_text(packed[:length])


def test_a_tar_cut_between_its_files(read_text):
    with pytest.raises(ht.HypertempoError, match="truncated"):
        read_text(tarred({"1": b"0 a b\n20 a b\n", "2": b"40 a b\n"})[:1024])


def test_text_that_starts_like_an_archive(read_text):
    assert read_text("BZhang Li 0\nPAR1 Li 20\nPAR1 Li 40").nodes == ("BZhang", "Li", "PAR1")


def test_bombs(read_text):
    flood = b"0 1 2\n" * 100_000
    for bomb in (gzip.compress(flood * 5), zipped({"a": flood, "b": flood}), zipped({"a": bz2.compress(flood * 2)})):
        with ht.budget(gigabytes=0.005), pytest.raises(ht.LimitError, match="unpacks to more than"):
            read_text(bomb)
    nested = TEXT
    for _ in range(5):
        nested = gzip.compress(nested)
    with pytest.raises(ht.LimitError, match="deep"):
        read_text(nested)


def test_daily_files(read_text, spells, tmp_path):
    days = {
        "day1.csv": b"t,i,j\n0,a,b\n20,a,b\n",
        "day2.csv": b"T;I;J\n40;b;a\n100;b;c\n",
        "day3.csv": b"t,i,j\n",
        "e": b"",
    }
    assert spells(read_text(zipped(days))) == [(0, 60, "a", "b"), (100, 120, "b", "c")]
    with pytest.raises(ht.HypertempoError, match=r"day3\.csv, line 3"):
        read_text(tarred(days | {"day3.csv": b"t,i,j\n200,a,b\n220,a,\n"}))
    with pytest.raises(ht.HypertempoError, match="one clock"):
        read_text(zipped({"mon": TEXT, "tue": TEXT}))
    reordered = spells(read_text(zipped(days | {"other": b"i,j,t\na,b,200\n"})))
    assert reordered == [(0, 60, "a", "b"), (100, 120, "b", "c"), (200, 220, "a", "b")]
    for other in (b"a F\nb M\n", b"t,i,room\n200,a,b\n"):
        with pytest.raises(ht.HypertempoError, match="not parts of one table"):
            read_text(zipped(days | {"other": other}))


def test_what_other_programs_leave_beside_the_data(read_text, tmp_path):
    konect = {"x/out.x": b"% sym unweighted\n1 2 1 20\n2 3 1 40\n", "x/ent.x.person.name": b"Ann\nBob\nCy\n"}
    assert read_text(tarred(konect)).window == (20, 60)
    (folder := tmp_path / "days").mkdir()
    for name, content in {"1.txt": TEXT, "desktop.ini": "[.Shell]".encode("utf-16"), "Thumbs.db": b"\0"}.items():
        (folder / name).write_bytes(content)
    assert readwrite.read(folder) == read_text(TEXT)


def test_paths_that_are_no_file(tmp_path):
    for source in (tmp_path / "absent.csv", tmp_path, tmp_path / "no/such", "", None, "a\0b", "x" * 5000):
        with pytest.raises(ht.HypertempoError):
            readwrite.read(source)


def test_a_workbook_is_named(read_text):
    with pytest.raises(ht.HypertempoError, match="Save the sheet as CSV"):
        read_text(zipped({"[Content_Types].xml": b"<x/>"}))


def test_three_files_by_any_path(tmp_path, read_text):
    folder = tmp_path / "set"
    folder.mkdir()
    for name, content in (THREE | {"x-node-labels.txt": b"1 Ann\n"}).items():
        (folder / name).write_bytes(content)
    records = [readwrite.read(folder / name) for name in (*THREE, "x", "x-", "")]
    records += [read_text(zipped(THREE)), read_text(gzip.compress(tarred({f"x/{k}": v for k, v in THREE.items()})))]
    for record in records:
        assert (list(record), record.window) == (GROUPS, (1, 5))
    assert {"Singletons kept as groups of order 0: 1.", "Repeats of an earlier group, kept: 1."} <= set(
        records[0].notes
    )
    assert sorted(readwrite.read_graph(folder).edges) == [(1, 2), (1, 3), (2, 3)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x-times.txt": b"1\n2\n"}, "4 groups, but x-times.txt has 2 times"),
        ({"x-simplices.txt": b"1\n2\n"}, "add up to 8, but x-simplices.txt has 2"),
        ({"x-nverts.txt": b"2\n\n-1\n3\n2\n"}, "x-nverts.txt, line 3"),
        ({"x-times.txt": b"1\n2\n?\n4\n"}, "x-times.txt, line 3"),
        ({"x-times.txt": b""}, "Missing or empty: x-times.txt"),
        ({"y-nverts.txt": b"1"}, "several data sets"),
    ],
)
def test_three_files_that_disagree(change, message, read_text):
    with pytest.raises(ht.HypertempoError, match=message):
        read_text(zipped(THREE | change))


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
import hypertempo as ht
for path in sys.argv[1:]:
    try:
        print(ht.readwrite.read(path))
    except ht.HypertempoError as error:
        print(str(error).replace("\\n", " "))
"""


@pytest.mark.slow
def test_hostile_files_under_a_memory_cap(tmp_path):
    flood = gzip.compress(b"0 1 2\n" * 10**7)
    files = {
        "unpacks to more than": flood * 100,  # 6 GB
        "truncated": flood[:5000],
        "is empty": b"",
        "not utf-8": random.Random(0).randbytes(10**7),
        "not a table": gzip.compress(b"x" * 50_000_000),
        "number of columns": gzip.compress(b"1," * 25_000_000),
        "not valid": gzip.compress(b'{"incidences":' + b"[" * 10**6),
        "<Groups: 3 on 1,000,000 nodes": b"t,members\n0,1,2\n0,2,3\n20," + ",".join(map(str, range(10**6))).encode(),
    }
    for k, content in enumerate(files.values()):
        (tmp_path / str(k)).write_bytes(content)
    line = [sys.executable, "-c", CAPPED, *map(str, range(len(files)))]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True, timeout=120)
    for expected, answer in zip(files, done.stdout.splitlines(), strict=True):
        assert expected in answer


def test_the_files_of_a_folder_may_order_their_named_columns_differently(tmp_path):
    (tmp_path / "1.csv").write_text("t,i,j\n0,Ann,Bob\n20,Bob,Cy\n")
    (tmp_path / "2.csv").write_text("I,J,T\nAnn,Cy,40\nAnn,Bob,60\n")
    record = readwrite.read(tmp_path)
    assert (tuple(record.nodes), record.window, len(record)) == (("Ann", "Bob", "Cy"), (0, 80), 4)
