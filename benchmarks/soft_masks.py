"""The share of a run of hipnet alone that goes to its probabilities.

Whole runs differ by more than that share, so this times those steps within one run, and the
whole in others.
"""

from __future__ import annotations

import pickle
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks import common
from hipseg_bids.cli.main import main as run_app
from hipseg_bids.extras.soft_masks import EXTRA
from hipseg_bids.outputs.transaction import Transaction


def main() -> None:
    bids, revise = common.parser(__doc__).parse_args().data_dir / 'oasis', EXTRA.revise
    costs = []

    def timed(content, masks):
        started = time.process_time()
        product = revise(content, masks)
        # The run itself passes the probabilities on and writes the files; do both once more.
        found = masks.results[masks.record.best_method].segmentation.probabilities
        (folder / 'passed').write_bytes(pickle.dumps(found, protocol=5))
        pickle.loads((folder / 'passed').read_bytes())
        with Transaction(folder / 'again', {}) as files:
            files.write(product.files)
            files.commit()
        costs.append(time.process_time() - started)
        return product

    with TemporaryDirectory() as name, patch.object(EXTRA, 'revise', timed):
        folder = Path(name)
        (folder / 'linear.yml').write_text('plugin: Linear')  # keeps every step in this process
        flags = [*common.HIPNET_ALONE, '--nprocs', '1', '--use-plugin', str(folder / 'linear.yml')]
        run_app([str(bids), str(folder / 'out'), 'participant', *flags])
        start = [*common.APP, bids]
        flags = ['participant', *common.HIPNET_ALONE, '--nprocs', '1']
        whole = common.cost_of([*start, folder / 'all', *flags])
        first = common.cost_of([*start, folder / 'one', *flags, '--participant-label', '1000'])
    own = sum(costs) / len(costs)
    each = (whole.processor_seconds - first.processor_seconds) / (len(costs) - 1)
    print(f'{1000 * own:.1f} of the {1000 * each:.0f} ms of each further scan: {own / each:.1%}')


if __name__ == '__main__':
    main()
