"""Standard spaces. Nothing here downloads."""

from __future__ import annotations

import os
from importlib.util import find_spec
from pathlib import Path

from hipseg_bids.errors import MissingInputError
from hipseg_bids.settings import DEFAULT_TEMPLATE

NILEARN_TEMPLATE = 'datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz'


def template_path(name: str = DEFAULT_TEMPLATE) -> Path:
    """Find a space's T1w: nilearn's copy of the default, or one in TemplateFlow's home.

    Both are found by path, since importing either library's index takes seconds.
    """
    if name == DEFAULT_TEMPLATE:
        nilearn = find_spec('nilearn')
        assert nilearn
        return Path(str(nilearn.origin)).parent / NILEARN_TEMPLATE
    cache = Path(os.environ.get('XDG_CACHE_HOME') or Path.home() / '.cache')
    home = Path(os.environ.get('TEMPLATEFLOW_HOME') or cache / 'templateflow')
    for resolution in ('_res-01', '_res-1', ''):
        path = home / f'tpl-{name}' / f'tpl-{name}{resolution}_T1w.nii.gz'
        # TemplateFlow lays out empty files for all that it has not yet fetched.
        if path.is_file() and path.stat().st_size:
            return path
    raise MissingInputError(
        f'the T1w of template {name} is not in {home}, and nothing is downloaded unasked. '
        f'Set TEMPLATEFLOW_HOME, or fetch it where there is a network:\n'
        f'  python -c "from templateflow import api; api.get({name!r}, suffix=\'T1w\')"'
    )
