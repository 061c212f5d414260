"""Running the packaged networks on the CPU."""

from __future__ import annotations

import os
from functools import cache
from typing import Any

import numpy as np

from hipseg_bids.data import DATA_DIR

os.environ.setdefault('ORT_DISABLE_TELEMETRY', '1')


def run_network(name: str, image: np.ndarray, threads: int = 1) -> np.ndarray:
    """Give the output channels of network ``name`` for one 3D ``image``."""
    batch = np.ascontiguousarray(image[None, None], np.float32)
    return _session(name, threads).run(None, {'image': batch})[0][0]


@cache
def _session(name: str, threads: int) -> Any:
    # Imported here so that its threads start in the worker, after any fork.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry('session.force_spinning_stop', '1')
    path = DATA_DIR / f'{name}.onnx'
    return onnxruntime.InferenceSession(path, options, providers=['CPUExecutionProvider'])
