"""Running the networks on the CPU."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

os.environ.setdefault('ORT_DISABLE_TELEMETRY', '1')
ARENA_BYTES = 2**27  # one piece fragments least, and only what is used of it takes memory


def run_network(path: Path, image: np.ndarray, threads: int = 1) -> np.ndarray:
    """Give the output channels (channels, x, y, z) of an ONNX network for one 3D ``image``."""
    return _session(path, threads).run(None, {'image': np.ascontiguousarray(image, np.float32)})[0]


@cache
def _session(path: Path, threads: int) -> Any:
    # Imported here so that its threads start in the worker, after any fork.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # it takes 60 MiB more, and saves no time
    options.log_severity_level = 3
    _share_working_memory(onnxruntime)
    options.add_session_config_entry('session.use_env_allocators', '1')
    options.add_session_config_entry('session.force_spinning_stop', '1')
    return onnxruntime.InferenceSession(path, options, providers=['CPUExecutionProvider'])


@cache
def _share_working_memory(onnxruntime: Any) -> None:
    """Give the networks one arena, or each would keep the memory of its own last run."""
    arena = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    place = onnxruntime.OrtMemoryInfo('Cpu', arena, 0, onnxruntime.OrtMemType.DEFAULT)
    onnxruntime.create_and_register_allocator(
        place, onnxruntime.OrtArenaCfg({'initial_chunk_size_bytes': ARENA_BYTES})
    )
