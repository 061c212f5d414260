"""Marks by which a model knows a scan or a person that it learnt from, without naming them."""

from __future__ import annotations

import hashlib

from hipseg_bids.inputs.sources import Source


def marks_of(source: Source, sha256: str | None) -> list[str]:
    """Give a mark of the file's content, and one of its person.

    The first survives renaming. The second covers that person's other scans in a data set with
    the same description or, if it has none, in a folder of the same name.
    """
    description = source.root / 'dataset_description.json'
    dataset = description.read_bytes() if description.is_file() else source.root.name.encode()
    person = hashlib.sha256(dataset + source.participant_id.encode()).hexdigest()
    return [f'scan-{str(sha256)[:16]}', f'person-{person[:16]}']
