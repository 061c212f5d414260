"""The share of a run of hipnet alone that goes to its probabilities.

Whole runs differ by more than that share, so this times the steps themselves within one run.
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
    moments, costs = [], []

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
        moments.append(started)
        costs.append(time.process_time() - started)
        return product

    with TemporaryDirectory() as name, patch.object(EXTRA, 'revise', timed):
        folder = Path(name)
        (folder / 'linear.yml').write_text('plugin: Linear')  # keeps every step in this process
        flags = [*common.HIPNET_ALONE, '--nprocs', '1', '--use-plugin', str(folder / 'linear.yml')]
        run_app([str(bids), str(folder / 'out'), 'participant', *flags])
        whole = time.process_time()
    own = sum(costs)
    print(f'{1000 * own / len(costs):.1f} ms a scan; {100 * own / whole:.2f} % of {whole:.1f} s')
    start_up = whole - (moments[-1] - moments[0]) * len(costs) / (len(costs) - 1)
    print(f'{100 * own / (whole - start_up):.2f} % without the start-up')


if __name__ == '__main__':
    main()
