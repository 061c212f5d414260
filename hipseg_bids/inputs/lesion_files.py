"""Finding each scan's lesion mask, under ATLAS's or fMRIPrep's names."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.inputs.matching import Matcher, space_of
from hipseg_bids.inputs.sources import Source

LESION = re.compile(r'(?=.*lesion|.*_label-L_)[^.].*_(mask|roi)\.nii(\.gz)?', re.IGNORECASE)


def find_lesions(root: Path, sources: Sequence[Source]) -> dict[Source, Path]:
    matcher, candidates = Matcher(sources), defaultdict(list)
    for path in sorted(root.rglob('*.nii*')):
        if LESION.fullmatch(path.name):
            scans = matcher.scans_for(path.relative_to(root))
            # One mask may serve a session's runs, but a head moves between sessions.
            if len({(scan.participant_id, scan.session_id) for scan in scans}) > 1:
                names = ' or '.join(scan.name for scan in scans)
                raise DataError(f'{path} could belong to {names}; name it after one of them')
            for source in scans:
                candidates[source].append(path)
    if not candidates:
        raise MissingInputError(
            f'{root} holds no lesion mask of a selected scan; name them like '
            f'{sources[0].name}_label-lesion_roi.nii.gz'
        )
    return {source: _in_its_space(paths, source) for source, paths in candidates.items()}


def _in_its_space(paths: list[Path], source: Source) -> Path:
    own = [path for path in paths if space_of(path.name) == space_of(source.name)]
    if not own:
        theirs, ours = (
            space_of(name) or 'its native space' for name in (paths[0].name, source.name)
        )
        raise DataError(f'{paths[0].name} is in {theirs}, but {source.stem} is in {ours}')
    if len(own) > 1:
        raise DataError(f'{source.name} has several lesion masks: {", ".join(map(str, own))}')
    return own[0]
