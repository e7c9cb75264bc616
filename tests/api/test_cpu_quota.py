"""Parsing of the CPU quota from cgroup v1 and v2 files."""

import pytest
from cwise._api.cpu_quota import get_cpu_quota

# Templates for a line of /proc/self/mountinfo.
V1_MOUNT = "1 0 0:1 {root} {mount} rw shared:9 - cgroup cgroup rw,cpu,cpuacct"
V2_MOUNT = "1 0 0:1 {root} {mount} rw - cgroup2 cgroup2 rw"


def make_v1_files(directory, quota):
    return {
        f"{directory}/cpu.cfs_quota_us": f"{quota}\n",
        f"{directory}/cpu.cfs_period_us": "100000\n",
    }


@pytest.mark.parametrize(
    ("membership", "mount", "root", "files", "expected_core_count"),
    [
        ("0::/", V2_MOUNT, "/", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/", V2_MOUNT, "/", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/", V2_MOUNT, "/", {"cpu.max": "1000 100000\n"}, 1),
        ("0::/", V2_MOUNT, "/", {"cpu.max": "max 100000\n"}, None),
        ("0::/", V2_MOUNT, "/", {"cpu.max": "1 0\n"}, None),
        ("0::/", V2_MOUNT, "/", {}, None),
        ("0::/a/b", V2_MOUNT, "/", {"a/cpu.max": "300 100", "a/b/cpu.max": "800 100"}, 3),
        ("0::/a/b", V2_MOUNT, "/", {"a/b/cpu.max": "400 100", "a/c/cpu.max": "100 100"}, 4),
        ("0::/../other", V2_MOUNT, "/", {"cpu.max": "500 100"}, 5),
        (
            "3:cpuset:/x\n2:cpu,cpuacct:/a\n0::/",
            V1_MOUNT,
            "/",
            make_v1_files(".", -1) | make_v1_files("a", 300000),
            3,
        ),
        ("2:cpu,cpuacct:/docker/id", V1_MOUNT, "/docker/id", make_v1_files(".", 400000), 4),
        ("2:cpu,cpuacct:/", V1_MOUNT, "/", make_v1_files(".", -1), None),
        ("", "", "/", {}, None),
    ],
)
def test_quota_is_parsed(tmp_path, membership, mount, root, files, expected_core_count):
    cgroup_root = tmp_path / "control groups"
    for name, text in files.items():
        (cgroup_root / name).parent.mkdir(parents=True, exist_ok=True)
        (cgroup_root / name).write_text(text)
    (tmp_path / "cgroup").write_text(membership)
    escaped = str(cgroup_root).replace(" ", r"\040")
    (tmp_path / "mountinfo").write_text(mount.format(root=root, mount=escaped))
    assert get_cpu_quota(str(tmp_path)) == expected_core_count
