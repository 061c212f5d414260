"""``--list-segmenters``: each method, whether it can run here, and what to install if not."""

from __future__ import annotations

import textwrap
from pathlib import Path

from hipseg_bids.errors import HipsegError
from hipseg_bids.segmenters import check_configs, get_segmenter, segmenter_names
from hipseg_bids.segmenters.launch.config import read_config


def list_segmenters(config_file: Path | None) -> int:
    configs = read_config(config_file)
    check_configs(configs)
    for name in segmenter_names(configs):
        try:
            state, detail = 'ready', get_segmenter(name, configs).check()
        except HipsegError as error:
            state, detail = 'missing', str(error)
        wrapper = textwrap.TextWrapper(99, f'{name:<16} {state:<8} ', ' ' * 26)
        wrapper.break_on_hyphens = wrapper.break_long_words = False
        print(wrapper.fill(detail))
    print('\nSettings such as path, python and image go in the file given to --segmenter-config.')
    print('Results that a tool made elsewhere need no install: use --derivatives NAME=DIR.')
    return 0
