"""A tool of the user's own, defined by a few lines of TOML."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hipseg_bids.errors import UsageError
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.label_tables import LabelValues, side_named, structure_named
from hipseg_bids.labels import HIPPOCAMPUS, STRUCTURES
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.privacy import without_paths
from hipseg_bids.segmenters.conversion import from_labels
from hipseg_bids.segmenters.launch.config import ToolConfig
from hipseg_bids.segmenters.launch.jobs import Command
from hipseg_bids.segmenters.launch.launcher import Program
from hipseg_bids.segmenters.tool import Job, Tool


class CustomTool(Tool):
    contrasts = ('T1w', 'T2w', 'FLAIR')
    install = "Correct the first word of its command, or set path to that program's folder."
    mem_gb = 2.0
    writes_beside_input = True  # nothing says that it does not

    def __init__(self, name: str, configs: Mapping[str, ToolConfig]) -> None:
        self.name = name
        super().__init__(configs)
        config = self.config
        self.values = _label_values(config.labels, name)
        if not config.output or Path(config.output).is_absolute() or '..' in config.output:
            raise UsageError(f'[{name}] needs output, the name or glob of its label image')
        self.anchor, self.program = config.output, Program(config.command[0])
        self.structures = tuple(s for s in STRUCTURES if s in {key[1] for key in self.values})
        self.trained_on, self.descends_from = config.trained_on, config.descends_from
        words = ' '.join(map(without_paths, config.command))
        self.description = f'{name} was run as "{words}".'

    def commands(self, job: Job) -> list[Command]:
        fields = {'input': job.staged, 'output_dir': job.outputs, 'threads': job.threads}
        pattern = re.compile(rf'\{{({"|".join(fields)})\}}')
        return [[pattern.sub(lambda it: str(fields[it[1]]), word) for word in self.config.command]]

    def outputs_in(self, folder: Path) -> list[Path]:
        return sorted(folder.rglob(self.anchor))  # the user's glob may hold **

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        return Segmentation(from_labels(anchor, self.values, scan))


def _label_values(labels: Mapping[str, Any], name: str) -> LabelValues:
    values: LabelValues = {}
    for key, given in labels.items():
        numbers = tuple(given) if isinstance(given, list) else (given,)
        structure = structure_named(key)
        if not (structure and numbers and all(type(n) is int and n > 0 for n in numbers)):
            raise UsageError(
                f'[{name}] labels: {key} = {given!r} is not like left_hippocampus = 1'
            )
        values[side_named(key), structure] = numbers
    if HIPPOCAMPUS not in {structure for _, structure in values}:
        raise UsageError(
            f'[{name}] needs labels = {{left_hippocampus = 1, right_hippocampus = 2}}'
        )
    return values
