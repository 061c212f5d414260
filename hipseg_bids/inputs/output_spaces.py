"""The templates that ``--output-spaces`` names, in fMRIPrep's spelling. Nothing here downloads."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import from_matvec

from hipseg_bids.errors import UsageError
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.reading import read_grid
from hipseg_bids.imaging.templates import stay_offline, template_path
from hipseg_bids.settings import DEFAULT_TEMPLATE

NATIVE = 'native'
OWN_SPACES = ('anat', 'T1w', 'T2w', 'individual')  # the masks are always written in these
# niworkflows indexes TemplateFlow when it is imported, which takes longer than several scans do.
BUNDLED = re.compile(rf'{DEFAULT_TEMPLATE}((?::res-\w+)*)')
BUNDLED_MM = ('1', '2', '3', '4')


@dataclass(frozen=True)
class OutputSpace:
    """A template, and a grid in it."""

    label: str  # for the entity space, with any cohort after a plus sign
    res: str  # for the entity res; empty for the template's finest grid
    template: Path  # the T1w that scans are registered to
    grid_file: Path  # the image that has the grid, or whose field of view it has
    spacing_mm: float | None = None  # if that image does not have the grid itself

    @property
    def name(self) -> str:
        return self.label.replace('+', '_cohort-') + (f'_res-{self.res}' if self.res else '')

    def shared_grid(self) -> Grid:
        """Give the grid that all scans have in common."""
        grid = read_grid(self.grid_file)
        return _respaced(grid, np.full(3, self.spacing_mm)) if self.spacing_mm else grid

    def grid_for(self, scan: Grid) -> Grid:
        """Give the grid on which a scan's masks are written."""
        if self.res != NATIVE:
            return self.shared_grid()
        return _respaced(self.shared_grid(), _canonical(scan).spacing.round(3))


def find_spaces(typed: Iterable[str]) -> list[OutputSpace]:
    """Find the templates that words such as ``MNI152NLin6Asym:res-2`` name.

    Raises
    ------
    UsageError
        If a word does not name a volume.
    MissingInputError
        If a template has not been fetched.
    """
    spaces = (
        space
        for word in typed
        if word not in OWN_SPACES
        for space in _spaces(word.replace(':resolution-', ':res-'))
    )
    return list(dict.fromkeys(spaces))


def _spaces(word: str) -> Iterator[OutputSpace]:
    if bundled := BUNDLED.fullmatch(word):
        for res in map(_plain, bundled[1].split(':res-')[1:] or ['']):
            if res not in ('', NATIVE, *BUNDLED_MM):
                choices = ', '.join(f'res-{each}' for each in (*BUNDLED_MM, NATIVE))
                raise UsageError(f'--output-spaces: {DEFAULT_TEMPLATE} takes {choices}')
            spacing = float(res) if res in BUNDLED_MM[1:] else None
            yield OutputSpace(DEFAULT_TEMPLATE, res, template_path(), template_path(), spacing)
        return
    for name, cohort, res in _parsed(word):
        template = template_path(name, cohort)
        grid_file = template if res in ('', NATIVE) else template_path(name, cohort, res)
        yield OutputSpace(f'{name}+{cohort}' if cohort else name, res, template, grid_file)


def _parsed(word: str) -> Iterator[tuple[str, str | None, str]]:
    """Give each template's name, cohort and resolution."""
    stay_offline()
    from niworkflows.utils.spaces import Reference

    try:
        references = Reference.from_string(word)
    except (ValueError, KeyError) as error:
        cause = ' '.join(str(error).split())
        raise UsageError(
            f'--output-spaces {word}: {cause}. The app has {DEFAULT_TEMPLATE}, and looks for '
            'other templates in TEMPLATEFLOW_HOME'
        ) from error
    for each in references:
        spec = each.spec
        if each.dim == 2 or each.space == 'fsaverage':
            raise UsageError(f'--output-spaces: {word} is a surface, but the masks are volumes')
        if not each.standard:
            raise UsageError(
                f"--output-spaces: {word} is not a template. The masks are always in the scan's "
                'own space, and --sample measures other maps on their own grids'
            )
        if any(
            key not in ('res', 'cohort') or not str(it).isalnum() or it is True
            for key, it in spec.items()
        ):
            raise UsageError(f'--output-spaces: {word} may only have res-LABEL and cohort-LABEL')
        yield each.space, spec.get('cohort'), _plain(spec.get('res', ''))


def _plain(res: str) -> str:
    return str(int(res)) if res.isdecimal() else res


def _canonical(grid: Grid) -> Grid:
    return Volume(np.broadcast_to(0, grid.shape), grid.affine).canonical().grid


def _respaced(grid: Grid, spacing: np.ndarray) -> Grid:
    """Cover a grid with voxels of another size, from the same first centre."""
    grid = _canonical(grid)
    zoom = spacing / grid.spacing
    shape = np.ceil(np.array(grid.shape) / zoom).astype(int)
    return Grid(tuple(shape.tolist()), grid.affine @ from_matvec(np.diag(zoom)))
