"""Start HSF offline and on the threads that it was given. HSF's own Python runs a copy of this.

The ``hsf`` command asks PyPI for its newest version, and then deletes and downloads again any
model that its version does not expect.
"""

import os
import sys
from functools import partial
from pathlib import Path
from typing import Any


def check_models(folder: str, models: Any) -> None:
    from hsf.fetch_models import get_hash

    for name, model in models.items():
        path = Path(folder, name).expanduser()
        if not path.is_file() or get_hash(str(path)) != model['xxh3_64']:
            sys.exit(
                f'Error: {name} is not the model that this version of HSF expects; '
                'run hsf once where there is a network.'
            )


def main() -> None:
    import onnxruntime
    from hsf import factory

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ['OMP_NUM_THREADS'])
    onnxruntime.InferenceSession = partial(onnxruntime.InferenceSession, sess_options=options)
    factory.fetch_models = check_models
    factory.main()


if __name__ == '__main__':
    main()
