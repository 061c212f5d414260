"""How soon the review page of a large study opens in Chromium, and shows the next scan."""

from __future__ import annotations

import argparse
import shutil
import statistics
from itertools import cycle, islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace
from playwright.sync_api import Page, sync_playwright

from hipseg_bids.group.review import Review
from hipseg_bids.inputs.exclusions import Exclusions
from hipseg_bids.outputs.record_files import read_record, record_paths
from hipseg_bids.outputs.transaction import Transaction
from hipseg_bids.reports.review import REVIEW_PAGE, write_review_page


def write_large_study(output_dir: Path, folder: Path, count: int) -> None:
    """Write a page in ``folder`` that repeats the scans of ``output_dir`` under new names."""
    review = Review(folder, (), Exclusions())
    review.apply([read_record(output_dir, path) for path in record_paths(output_dir)])
    scans = [
        replace(
            scan,
            keys=replace(scan.keys, scan=f'sub-{index}'),
            slices=scan.slices and replace(scan.slices, url=f'{scan.slices.url}?{index}'),
        )
        for index, scan in enumerate(islice(cycle(review.scans), count))
    ]
    for person in output_dir.glob('sub-*/'):
        (folder / person.name).symlink_to(person.resolve())
    with Transaction(folder, {}) as files:
        write_review_page(files, scans, {}, [], output_dir)
        files.commit()


def time_page(page: Page, url: str) -> None:
    """Print the processor time of the page's own process, which a busy machine changes little."""
    session = page.context.new_cdp_session(page)
    session.send('Performance.enable')

    def seconds_once_drawn() -> float:
        page.locator('#view .panel:not([data-seen])').first.evaluate('it => it.dataset.seen = 1')
        metrics = session.send('Performance.getMetrics')['metrics']
        return next(each['value'] for each in metrics if each['name'] == 'ProcessTime')

    page.goto(url)
    times = [seconds_once_drawn()]
    for _ in range(20):
        page.evaluate("document.querySelectorAll('.panel').forEach(it => it.dataset.seen = 1)")
        page.keyboard.press('a')
        times.append(seconds_once_drawn())
    step = statistics.median(after - before for before, after in pairwise(times))
    print(f'It opens in {times[0]:.2f} s, and the next scan takes {1000 * step:.0f} ms.')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('output_dir', type=Path, help='a default run on any real scans')
    parser.add_argument('--scans', type=int, default=2000)
    arguments = parser.parse_args()
    with TemporaryDirectory() as name, sync_playwright() as playwright:
        path = Path(name) / REVIEW_PAGE
        write_large_study(arguments.output_dir, path.parent, arguments.scans)
        print(f'The page of {arguments.scans} scans has {path.stat().st_size / 1e6:.1f} MB.')
        browser = playwright.chromium.launch(executable_path=shutil.which('chromium'))
        time_page(browser.new_page(offline=True), path.as_uri())


if __name__ == '__main__':
    main()
