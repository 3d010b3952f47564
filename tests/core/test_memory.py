import psutil
import pytest

import hypertempo as ht
from hypertempo.core import memory

V1_UNLIMITED = 2**63 - 4096


def system(root, monkeypatch, groups, files):
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "ROOT", root)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": 10**8}),
        ("0::/job/step", {"job/memory.max": 10**8, "job/step/memory.max": "max", "other/memory.max": 10**7}),
        ("5:cpu,cpuacct:/\n4:memory:/docker/a:b\n0::/", {"memory/memory.limit_in_bytes": 10**8}),
        (
            "4:hugetlb,memory:/job/step",
            {"memory/job/step/memory.limit_in_bytes": 10**8, "memory/memory.limit_in_bytes": V1_UNLIMITED},
        ),
    ],
    ids=["v2 container", "v2 batch job", "v1 container", "v1 batch job"],
)
def test_the_limit_of_a_control_group_applies(tmp_path, monkeypatch, groups, files):
    system(tmp_path, monkeypatch, groups, files)
    assert memory.usable_memory() == 10**8
    with pytest.raises(ht.LimitError):
        ht.sim.simulate(ht.Hoad({2: 1}, n=10**4), t_max=500)


def test_without_a_limit_the_machines_memory_applies(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "ROOT", tmp_path / "not linux")
    assert memory.usable_memory() == psutil.virtual_memory().total
    system(tmp_path, monkeypatch, "4:memory:/\n0::/", {"memory.max": "max", "memory/memory.limit_in_bytes": 2**62})
    assert memory.usable_memory() == psutil.virtual_memory().total
