"""The registry: built-in methods, adapters, tools defined in TOML, and entry points."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from importlib import import_module, metadata
from types import ModuleType

from hipseg_bids.errors import UsageError
from hipseg_bids.labels import CONSENSUS, EDITED, MANUAL
from hipseg_bids.segmenters import builtin, external
from hipseg_bids.segmenters.base import Segmenter
from hipseg_bids.segmenters.launch.config import ToolConfig

ENTRY_POINTS = 'hipseg_bids.segmenters'
Configs = Mapping[str, ToolConfig]


def module_names(package: ModuleType) -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(package.__path__))


def segmenter_names(configs: Configs | None = None) -> list[str]:
    defined = [name for name, config in (configs or {}).items() if config.command]
    plugged = sorted(metadata.entry_points(group=ENTRY_POINTS).names)
    return list(
        dict.fromkeys([*module_names(builtin), *module_names(external), *defined, *plugged])
    )


def get_segmenter(name: str, configs: Configs | None = None) -> Segmenter:
    """Import only the segmenter asked for, so that no run pays for the others' libraries."""
    configs = configs or {}
    if name in module_names(builtin):
        return import_module(f'{builtin.__name__}.{name}').SEGMENTER
    if name in module_names(external):
        return import_module(f'{external.__name__}.{name}').TOOL(configs)
    if name in configs and configs[name].command:
        return import_module(f'{__name__}.custom').CustomTool(check_name(name), configs)
    for entry_point in metadata.entry_points(group=ENTRY_POINTS, name=name):
        try:
            segmenter = entry_point.load()()
        except ImportError as error:
            raise UsageError(f'the plug-in {name} cannot be imported: {error}') from error
        segmenter.name = check_name(name)
        return segmenter
    known = ', '.join(segmenter_names(configs))
    raise UsageError(f'no segmenter is called {name!r}; choose from {known}')


def check_name(name: str) -> str:
    """Refuse a method's name that could not stand in a file name or a table."""
    if not (name.isascii() and name.isalnum()) or name in (CONSENSUS, MANUAL, EDITED):
        raise UsageError(f'{name!r} cannot name a method; use other letters and digits')
    return name


def check_configs(configs: Configs) -> None:
    """Refuse a table that would do nothing."""
    adapters = [*module_names(external), 'spm12']
    for name, config in configs.items():
        if name in module_names(builtin) or (name in adapters) == bool(config.command):
            raise UsageError(
                f'[{name}] must either set up one of {", ".join(adapters)}, '
                'or define a tool of a new name with a command'
            )
