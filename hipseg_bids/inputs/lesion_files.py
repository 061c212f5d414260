"""Finding each scan's lesion mask, under ATLAS's or fMRIPrep's names."""

from __future__ import annotations

import re
from pathlib import Path

from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.inputs.discovery import Selection
from hipseg_bids.inputs.folders import files_under
from hipseg_bids.inputs.inventory import IMAGE
from hipseg_bids.inputs.matching import Match, match_files, report_unused, space_of
from hipseg_bids.inputs.sources import Source

LESION = re.compile(r'(?=.*lesion|.*_label-L_)[^.].*_(mask|roi)\.nii(\.gz)?', re.IGNORECASE)
NEARLY_LESION = re.compile(r'lesion|_label-L_|_roi\.', re.IGNORECASE)


def find_lesions(root: Path, selection: Selection) -> dict[Source, Path]:
    """Find the lesion mask of each selected scan that has one, and name the masks left unused."""
    images = [path for path in files_under(root) if IMAGE.fullmatch(path.name)]
    masks = [path for path in images if LESION.fullmatch(path.name)]
    matches = match_files(masks, root, selection.whole_study)
    example = f'{selection.sources[0].name}_label-lesion_roi.nii.gz'
    if not matches.by_scan:
        raise MissingInputError(f'{root} holds no lesion mask of a scan; name them like {example}')
    # A folder of their own holds nothing but lesion masks; a data set holds much else.
    shared = selection.settings.bids_dir.is_relative_to(root)
    others = [path for path in images if not LESION.fullmatch(path.name)]
    misnamed = [path for path in others if not shared or NEARLY_LESION.search(path.name)]
    report_unused(matches.unmatched, root, 'match no scan')
    report_unused(misnamed, root, f'are not named like {example}')
    return {
        source: _own_mask(matches.by_scan[source], source)
        for source in selection.sources
        if source in matches.by_scan
    }


def _own_mask(matches: list[Match], source: Source) -> Path:
    for match in matches:
        # One mask may serve a session's runs, but a head moves between sessions.
        if len({(scan.participant_id, scan.session_id) for scan in match.scans}) > 1:
            names = ' or '.join(scan.name for scan in match.scans)
            raise DataError(f'{match.path} could belong to {names}; name it after one of them')
    paths = [match.path for match in matches]
    own = [path for path in paths if space_of(path.name) == space_of(source.name)]
    if not own:
        theirs, ours = (
            space_of(name) or 'its native space' for name in (paths[0].name, source.name)
        )
        raise DataError(f'{paths[0].name} is in {theirs}, but {source.stem} is in {ours}')
    if len(own) > 1:
        raise DataError(f'{source.name} has several lesion masks: {", ".join(map(str, own))}')
    return own[0]
