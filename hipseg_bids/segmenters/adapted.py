"""``hipnet`` as ``hipseg-adapt`` trained it further on a site's own tracings."""

from __future__ import annotations

from pathlib import Path

import msgspec

from hipseg_bids.data import VOLUME_FACTORS
from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.segmenters.builtin.hipnet import Hipnet

MODEL_FILE, FACTS_FILE, CARD_FILE = 'model.onnx', 'model.json', 'README.md'


class ModelFacts(msgspec.Struct, frozen=True, rename='pascal'):
    """What an adapted model's folder says of it. The Dice is that of the people kept out."""

    adapted_from: str  # the version of hipnet
    people_learnt_from: int
    people_kept_out: int
    dice_before: float
    dice_after: float
    learnt_from: tuple[str, ...]  # the marks of ``inputs.marks``, which name nobody


class Adapted(Hipnet):
    """The model in ``folder``, run as the method ``name``."""

    data_file = MODEL_FILE

    def __init__(self, name: str, folder: Path, facts: ModelFacts | None = None) -> None:
        super().__init__(folder)
        self.name = name
        if facts:
            self.description = (
                f'{name} was hipnet, a 3D U-Net, trained further on the tracings of '
                f'{facts.people_learnt_from} people. It was not scored on those people.'
            )
            self.trained_on = (*Hipnet.trained_on, *facts.learnt_from)
            self.descends_from = (Hipnet.name, *Hipnet.descends_from)


def load_adapted(name: str, folder: Path) -> Adapted:
    """Read a folder that ``hipseg-adapt`` wrote."""
    needed = (MODEL_FILE, FACTS_FILE, VOLUME_FACTORS)
    if missing := [file for file in needed if not (folder / file).is_file()]:
        raise MissingInputError(f'{folder} has no {missing[0]}; hipseg-adapt makes such a folder')
    try:
        facts = msgspec.json.decode((folder / FACTS_FILE).read_bytes(), type=ModelFacts)
    except msgspec.DecodeError as error:
        raise DataError(f'cannot read {folder / FACTS_FILE}: {error}') from error
    return Adapted(name, folder, facts)
