"""Making a data set of one scan, under names that say nothing of whose it is."""

from __future__ import annotations

from pathlib import Path

from hipseg_bids.errors import UsageError
from hipseg_bids.files import write_json, write_text
from hipseg_bids.imaging.single_scans import contrast_of
from hipseg_bids.inputs.sources import Source
from hipseg_bids.one_scan.intake import Intake
from hipseg_bids.one_scan.page import PAGE
from hipseg_bids.outputs.belonging import check_output_dir
from hipseg_bids.outputs.description import FILE_NAME, Fingerprint, read_description
from hipseg_bids.outputs.keeping import Owner, owner_of
from hipseg_bids.outputs.record_files import read_record, record_paths
from hipseg_bids.outputs.tsv import tsv_header, tsv_lines
from hipseg_bids.settings import Settings

PARTICIPANT_ID = 'sub-scan'
DESCRIPTION = {'Name': 'The one scan that was given to hipseg-scan', 'BIDSVersion': '1.10.0'}


def stage(intake: Intake, bids_dir: Path) -> Source:
    """Make the new folder ``bids_dir`` a data set, with a link to the scan, its age and sex."""
    path, agent = intake.scan.path, '_ce-agent' * intake.follows_agent
    ending = '.nii.gz' if path.suffix == '.gz' else '.nii'
    name = f'{PARTICIPANT_ID}{agent}_{contrast_of(intake.scan)}{ending}'
    source = Source.at(bids_dir, f'{PARTICIPANT_ID}/anat/{name}')
    source.path.parent.mkdir(parents=True)
    source.path.symlink_to(path.resolve())
    write_json(bids_dir / FILE_NAME, DESCRIPTION)
    columns = {'participant_id': PARTICIPANT_ID, 'age': intake.age, 'sex': intake.sex}
    table = tsv_header(columns) + tsv_lines([value] for value in columns.values())
    write_text(bids_dir / 'participants.tsv', table.decode())
    write_json(bids_dir / 'participants.json', {'age': {'Units': 'years'}})
    return source


def check_folder(settings: Settings, source: Source, sha256: str) -> None:
    """Refuse an output folder that holds anything but this same scan's results.

    Raises
    ------
    UsageError
        If it holds another program's results, a data set's or another scan's.
    """
    output_dir, advice = settings.output_dir, 'give --out a new folder'
    description = read_description(output_dir)
    if description and description.source_fingerprint.name != Fingerprint.of(source.root).name:
        raise UsageError(f'{output_dir} holds the results of a data set; {advice}')
    for path in record_paths(output_dir):
        record = read_record(output_dir, path)
        # A run that broke off before it read the scan has left nothing of it.
        if record.input.sha256 not in (sha256, None) or record.source.stem != source.stem:
            raise UsageError(f'{output_dir} holds the results of another scan; {advice}')
    if owner_of(output_dir / PAGE, ()) is Owner.FOREIGN:
        raise UsageError(f'the app did not write {output_dir / PAGE}; move it, or {advice}')
    check_output_dir(settings)
