"""What hipseg-adapt gains on other people of OASIS. The weights that it makes are thrown away."""

from __future__ import annotations

import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import common, disease
from hipseg_bids.cli import adapt

UNSEEN = 4  # people whom the command is not given; it keeps out two more


def main() -> None:
    data_dir = common.parser(__doc__).parse_args().data_dir
    root = data_dir / 'oasis'
    unseen = sorted(path.name for path in root.glob('sub-*'))[:UNSEEN]
    with TemporaryDirectory() as name:
        folder, manual = Path(name), root / 'derivatives/manual'
        shutil.copytree(manual, folder / 'traced', ignore=shutil.ignore_patterns(*unseen))
        started = time.perf_counter()
        adapt.main([str(root), str(folder / 'model'), '--reference', str(folder / 'traced')])
        print(f'Adapting took {time.perf_counter() - started:.0f} s')

        flags = [*common.HIPNET_ALONE, '--adapted', f'site={folder / "model"}']
        common.run_both_levels(root, folder / 'out', *flags, '--reference', manual)
        scores = common.table(folder / 'out', 'metrics').query('reference == "manual"')
        scores = scores.pivot(index=['structure', 'scan', 'hemi'], columns='method', values='dice')
        scores = scores[['hipnet', 'site']].dropna()
        print(scores.groupby('structure').agg(['mean', 'count']).round(4))

        sides = disease.write_cases(common.oasis(data_dir, UNSEEN), folder / 'bids')
        common.run_both_levels(folder / 'bids', folder / 'ill', *flags)
        print('Share seen of the loss that lay inside the intact mask')
        for method in 'hipnet', 'site':
            shares = disease.shares_of_own_loss(folder / 'bids', folder / 'ill', sides, method)
            print(method, shares.round(2).to_dict())


if __name__ == '__main__':
    main()
