import json
from collections import Counter

import numpy as np
import pytest

import hypertempo as ht
from hypertempo import readwrite

STREAMS = {
    "workplace-2013": "workplace_InVS_tij.dat.zip",
    "malawi": "tnet_malawi_pilot.csv.gz",
    "baboons": "baboons_proximity_data.txt.gz",
    "hypertext-2009": "ht2009_contact_list.dat.gz",
    "high-school-2013": "HighSchool2013_proximity_net.csv.gz",
}


@pytest.mark.parametrize("name", STREAMS)
def test_streams_match_the_reference_counts(name, data, reference):
    record, expected = readwrite.read(data / name / STREAMS[name]), reference["contacts"]["files"][name]
    links = expected["orders"]["1"]
    assert (record.resolution, len(record.nodes), record.span / 20) == (20, expected["nodes"], expected["windows"])
    assert (record.network.n_links, len(record)) == (links["simplices"], links["interactions"])
    assert np.sum(record.end - record.start) / 20 == links["active_windows"]


def test_rows_off_the_grid_keep_the_resolution(data):
    record = readwrite.read(data / "high-school-2011")
    assert (record.resolution, len(record.nodes), record.network.n_links) == (20, 126, 1709)
    assert {"Self-contacts dropped: 1.", "Duplicate rows merged: 21."} <= set(record.notes)
    assert any("off the grid" in note and "498" in note for note in record.notes)


def test_the_two_hypertext_files_hold_the_same_contacts(data):
    def histories(name):
        record = readwrite.read(data / "hypertext-2009" / name)
        links = readwrite.to_frame(record).group_by("i", "j").agg("start", "end")
        return record.window, sorted(record.network.degree), sorted(links.select("start", "end").rows())

    assert histories("ht2009_contact_list.dat.gz") == histories("ia-contacts_hypertext2009.edges")


def test_files_without_a_resolution_hold_instants(data):
    messages = readwrite.read(data / "konect-ucsocial/out.opsahl-ucsocial")
    assert (messages.resolution, len(messages.nodes), messages.window[0]) == (None, 1899, 1082008561)
    spells = readwrite.read(data / "classroom-spells/cls33_10_16_96_edges.tsv")
    assert (spells.resolution, len(spells), spells.window) == (None, 691, (0.125, 44))
    assert np.array_equal(spells.start, spells.end)
    stepped = readwrite.read(data / "classroom-spells", resolution=2.5)
    assert np.min(stepped.end - stepped.start) == 2.5


def test_three_files(data):
    school = readwrite.read(data / "contact-high-school")
    assert (Counter(school.sizes.tolist()), school.resolution) == ({2: 163_977, 3: 7475, 4: 576, 5: 7}, 20)
    enron = readwrite.read(data / "email-Enron/email-Enron")
    assert (len(enron), len(enron.nodes), enron.resolution) == (10_883, 143, None)
    assert "Singletons kept as groups of order 0: 431." in enron.notes
    distinct = len({members for _, members in enron})
    assert f"Repeats of an earlier group, kept: {len(enron) - distinct:,}." in enron.notes
    for field in ("Geology", "History"):
        assert readwrite.read(data / f"coauth-MAG-{field}-subset").resolution == 1


def test_xgi_json_and_hif_agree(data):
    one, other = (readwrite.read(data / folder / "email-enron.json") for folder in ("xgi-json", "hif"))
    assert len(one) == len(json.loads((data / "xgi-json/email-enron.json").read_text())["edge-dict"])
    assert (one.nodes, sorted(one)) == (other.nodes, sorted(other))


def test_valid_hif_files_say_that_they_have_no_times(data):
    paths = sorted((data / "hif/HIF-compliant").iterdir())
    assert len(paths) == 15
    for path in paths:
        if path.name == "single_edge_with_attrs.json":  # it has a time, but no node
            assert len(readwrite.read(path, resolution=1)) == 0
            continue
        with pytest.raises(ht.HypertempoError, match="has no times"):
            readwrite.read(path)


def test_invalid_hif_files_are_refused_as_such(data):
    paths = sorted((data / "hif/HIF-non-compliant").iterdir())
    assert len(paths) == 16
    for path in paths:
        with pytest.raises(ht.HypertempoError, match="not valid HIF"):
            readwrite.read(path)
