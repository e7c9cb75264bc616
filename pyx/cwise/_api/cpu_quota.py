"""Reads the CPU quota of this process from its Linux control groups (cgroup v1 or v2)."""

import math
import os
import re
from collections.abc import Iterator


def read_text(*path_parts: str) -> str:
    """Return the contents of a file, or "" if it cannot be read."""
    try:
        with open(os.path.join(*path_parts), encoding="utf-8", errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""


def unescape_mount_path(path: str) -> str:
    """Decode the octal escapes that mountinfo uses for whitespace and backslashes."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path)


def find_cgroup_directories(proc_directory: str) -> Iterator[str]:
    """Yield the directory of the process's CPU cgroup and of each of its mounted ancestors."""
    cgroup_paths = {}  # by file system type
    for line in read_text(proc_directory, "cgroup").splitlines():
        controllers, _, cgroup_path = line.partition(":")[2].partition(":")
        if not controllers or "cpu" in controllers.split(","):
            cgroup_paths["cgroup" if controllers else "cgroup2"] = cgroup_path
    for line in read_text(proc_directory, "mountinfo").splitlines():
        mount_fields, _, filesystem_fields = line.partition(" - ")
        filesystem_type = filesystem_fields.partition(" ")[0]
        options = filesystem_fields.rpartition(" ")[2].split(",")
        if filesystem_type in cgroup_paths and (filesystem_type == "cgroup2" or "cpu" in options):
            mount_root, mount_point = map(unescape_mount_path, mount_fields.split(" ")[3:5])
            components = os.path.relpath(cgroup_paths[filesystem_type], mount_root).split("/")
            for depth in range(1 if components[0] in (".", "..") else len(components) + 1):
                yield os.path.join(mount_point, *components[:depth])


def get_cpu_quota(proc_directory: str = "/proc/self") -> int | None:
    """Return the smallest quota in cores, rounded up, or None if no cgroup has a quota."""
    quotas = []
    for directory in find_cgroup_directories(proc_directory):
        # The quota and its period: cgroup v2 has both in one file, and v1 has a file for each.
        fields = read_text(directory, "cpu.max").split() or [
            read_text(directory, name).strip() for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")
        ]
        if len(fields) == 2 and all(field.isdecimal() and int(field) for field in fields):
            quotas.append(math.ceil(int(fields[0]) / int(fields[1])))
    return min(quotas, default=None)
