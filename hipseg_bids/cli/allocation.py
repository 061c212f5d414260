"""The processors and memory that this job was allotted, which may be less than the host has."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

CGROUP_ROOT = Path('/sys/fs/cgroup')
MEMBERSHIP = Path('/proc/self/cgroup')
CPU_VARIABLES = (
    'SLURM_CPUS_PER_TASK',
    'SLURM_CPUS_ON_NODE',
    'NSLOTS',
    'NCPUS',
    'LSB_DJOB_NUMPROC',
)


def allotted_cpus() -> int:
    visible = len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else os.cpu_count()
    limits = [visible or 1, *_variables(*CPU_VARIABLES)]
    for quota in _cgroup_values('cpu', 'cpu.max', 'cpu.cfs_quota_us cpu.cfs_period_us'):
        limits.append(max(quota[0] // quota[1], 1))
    return min(limits)


def allotted_memory_gb() -> float:
    limits = [os.sysconf('SC_PAGE_SIZE') * os.sysconf('SC_PHYS_PAGES')]
    limits += [size for (size,) in _cgroup_values('memory', 'memory.max', 'memory.limit_in_bytes')]
    limits += [size * 2**20 for size in _variables('SLURM_MEM_PER_NODE')]
    limits += [size * 2**20 * allotted_cpus() for size in _variables('SLURM_MEM_PER_CPU')]
    return min(limits) / 2**30


def _variables(*names: str) -> list[int]:
    values = (os.environ.get(name, '') for name in names)
    return [int(value) for value in values if value.isdecimal() and int(value)]


def _cgroup_values(controller: str, unified: str, legacy: str) -> Iterator[list[int]]:
    """Read a limit from this process's control group and those above it, in either version."""
    lines = MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []
    for _, controllers, group in (line.split(':', 2) for line in lines):
        if controllers and controller not in controllers.split(','):
            continue
        root, names = (CGROUP_ROOT / controller, legacy) if controllers else (CGROUP_ROOT, unified)
        own = Path(group.lstrip('/'))
        for folder in (own, *own.parents):
            with suppress(OSError):
                texts = [(root / folder / name).read_text() for name in names.split()]
                if all(word.isdecimal() for word in ' '.join(texts).split()):
                    yield [int(word) for word in ' '.join(texts).split()]
