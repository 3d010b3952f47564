import pytest

from hypertempo import readwrite


@pytest.fixture
def read_text(tmp_path):
    """Read a file with this content: ``read_text("0 a b", resolution=20)``."""

    def read(content, name="contacts.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return readwrite.read(tmp_path / name, **options)

    return read


@pytest.fixture
def spells():
    """The intervals of contacts as a sorted list of (start, end, i, j)."""

    def spells(record):
        rows = zip(record.start.tolist(), record.end.tolist(), record.link.tolist(), strict=True)
        return sorted((start, end, *record.network.links[link]) for start, end, link in rows)

    return spells
