"""From a site's scans and tracings to the folder of an adapted model, with its card."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import torch
from tqdm import tqdm

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.reading import checksum
from hipseg_bids.imaging.scans import Scan, load_scan
from hipseg_bids.inputs.discovery import Selection, select_scans
from hipseg_bids.inputs.marks import marks_of
from hipseg_bids.inputs.reference_files import find_references
from hipseg_bids.inputs.reference_masks import load_reference
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, LABELS
from hipseg_bids.measures.metrics import dice
from hipseg_bids.segmenters.adapted import CARD_FILE, FACTS_FILE, MODEL_FILE, Adapted, ModelFacts
from hipseg_bids.segmenters.builtin.hipnet import Hipnet
from hipseg_bids.segmenters.conversion import expected_masks
from hipseg_bids.settings import Settings
from hipseg_bids.training.adapting import adapt, traced_sides
from hipseg_bids.training.recipes import ADAPTING
from hipseg_bids.training.volume_factors import write_volume_factors

LOGGER = logging.getLogger(__name__)
MIN_PEOPLE, MIN_KEPT_OUT, KEPT_OUT_SHARE = 4, 2, 1 / 6
LEAST_GAIN = 0.002  # of Dice
CARD = """\
# hipnet, adapted to a site's tracings

Run it with `hipseg-bids BIDS_DIR OUT_DIR participant --adapted NAME=THIS_FOLDER`.

| | |
|---|---|
| Task | Hippocampus, its head and body, and amygdala in a T1w |
| Model | hipnet {facts.adapted_from}, trained for {steps} further steps with simulated disease |
| Data | The tracings of {facts.people_learnt_from} people. What they lack was learnt from hipnet |
| Kept out | {facts.people_kept_out} other people, whose hippocampi gave the Dice |
| Dice before | {facts.dice_before:.3f} |
| Dice after | {facts.dice_after:.3f} |
| Terms | CC BY-SA 4.0, as hipnet's weights, and those of the site's own data |

{verdict}

The model is for research, not for diagnosis. It was measured on a few people of one site. Do not
mix its volumes with those of hipnet. It is never scored on the people that it learnt from.
"""
GAINED = 'The model follows the tracings more closely than hipnet does.'
NOT_GAINED = 'Nothing was gained on the people kept out; use hipnet itself, or trace more scans.'


@dataclass(frozen=True)
class Traced:
    scan: Scan
    labels: Patch


def make_site_model(settings: Settings, steps: int | None = None) -> ModelFacts:
    """Adapt hipnet to ``settings.reference``, and write the model to ``settings.output_dir``."""
    selection, folder, hipnet = select_scans(settings), settings.output_dir, Hipnet()
    people = defaultdict(list)
    for person, traced in _traced_scans(selection):
        people[person].append(traced)
    learning, kept_out = split_people(list(people))
    LOGGER.info('Learning from %d people; keeping out %s.', len(learning), ', '.join(kept_out))
    scans = [traced for person in learning for traced in people[person]]
    sides = [side for each in scans for side in traced_sides(each.scan, each.labels)]

    folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(settings.nprocs)
    steps = steps or ADAPTING.steps
    with tqdm(total=steps, desc='Training', unit='step', mininterval=1) as bar:
        adapt(sides, hipnet.weights, folder / MODEL_FILE, steps, bar.update)
    adapted = Adapted('adapted', folder)
    write_volume_factors([adapted], [side.box for side in sides])

    tests = [traced for person in kept_out for traced in people[person]]
    known = (source for source in selection.sources if source.participant_id in learning)
    marks = {mark for source in known for mark in marks_of(source, checksum(source.path))}
    facts = ModelFacts(
        adapted_from=hipnet.version,
        people_learnt_from=len(learning),
        people_kept_out=len(kept_out),
        dice_before=_mean_dice(hipnet, tests),
        dice_after=_mean_dice(adapted, tests),
        learnt_from=tuple(sorted(marks)),
    )
    verdict = GAINED if facts.dice_after > facts.dice_before + LEAST_GAIN else NOT_GAINED
    (folder / CARD_FILE).write_text(CARD.format(facts=facts, steps=steps, verdict=verdict))
    (folder / FACTS_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(facts)))
    LOGGER.info(
        'Dice on the %d people kept out: %.3f before, %.3f after.',
        *(len(kept_out), facts.dice_before, facts.dice_after),
    )
    if verdict == NOT_GAINED:
        LOGGER.warning('Warning: %s', verdict)
    return facts


def split_people(people: Sequence[str]) -> tuple[list[str], list[str]]:
    """Give the people to learn from, and those to keep out; the choice is random but repeats."""
    if len(people) < MIN_PEOPLE:
        raise DataError(
            f'adapting needs usable tracings of {MIN_PEOPLE} people, and there are {len(people)}'
        )
    count = max(MIN_KEPT_OUT, int(KEPT_OUT_SHARE * len(people)))
    shuffled = np.random.default_rng(0).permutation(sorted(people)).tolist()
    return sorted(shuffled[count:]), sorted(shuffled[:count])


def _traced_scans(selection: Selection) -> Iterator[tuple[str, Traced]]:
    settings = selection.settings
    assert settings.reference
    references = find_references(settings.reference, selection.sources, settings.reference_labels)
    for source, reference in references.items():
        try:
            scan = load_scan(source.path)
            if not isinstance(scan, Scan) or scan.problem:
                raise DataError(str(scan.problem))
            Hipnet().check_contrast(scan)
            labels = load_reference(reference, scan, expected_masks(scan))
            yield source.participant_id, Traced(scan, labels)
        except DataError as error:
            LOGGER.warning('%s is left out: %s', source.name, error)


def _mean_dice(segmenter: Hipnet, scans: Sequence[Traced]) -> float:
    overlaps = []
    for traced in scans:
        found = segmenter.segment(traced.scan).labels
        values = [LABELS[hemi, HIPPOCAMPUS] for hemi in HEMIS]
        overlaps += [
            dice(found.select(value), traced.labels.select(value))
            for value in values
            if value in traced.labels.data
        ]
    return round(float(np.mean(overlaps)), 4)
