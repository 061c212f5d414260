"""Running the command in a fork of a process that has already imported its libraries.

Imports and the networks are most of a small run, and the tests start the app hundreds of times on
the same few scans. These runs therefore also share each network's output for the same input.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import joblib

from hipseg_bids.cli.main import ENVIRONMENT, main
from hipseg_bids.imaging import locating, networks
from hipseg_bids.segmenters import in_boxes
from hipseg_bids.versions import package_digest

CONTEXT = multiprocessing.get_context('forkserver')
CONTEXT.set_forkserver_preload(
    [
        *('hipseg_bids.cli.participant', 'hipseg_bids.cli.group', 'hipseg_bids.imaging.itk'),
        *('hipseg_bids.workflows.execution', 'hipseg_bids.reports.overlays'),
        *(f'hipseg_bids.extras.{name}' for name in ('shape', 'spaces', 'samples', 'tissue')),
        'matplotlib.backends.backend_agg',
        *('matplotlib.backends.backend_pdf', 'nilearn.datasets', 'pytest', 'tests.forking'),
    ]
)
os.environ.update(ENVIRONMENT)  # the libraries read it when the server imports them
package_digest()  # once, since every fork inherits it


def run_forked(words, env, entry=main):
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ('stdout', 'stderr')]
        arguments = entry, words, env, streams, os.environ['KEPT_ANATOMY']
        process = CONTEXT.Process(target=_run, args=arguments)
        process.start()
        process.join(600)
        process.kill()
        texts = (path.read_text() for path in streams)
        return subprocess.CompletedProcess(words, process.exitcode, *texts)


def _run(entry, words, env, streams, kept):
    remembering = joblib.Memory(kept, verbose=0).cache(networks.run_network)
    locating.run_network = in_boxes.run_network = remembering
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    os.environ.clear()
    os.environ.update(env)
    sys.path += env.get('PYTHONPATH', '').split(os.pathsep)
    tempfile.tempdir = None
    sys.exit(entry(words))
