"""The names and colours of our labels, in the formats of ITK-SNAP and FSLeyes."""

from __future__ import annotations

from hipseg_bids.labels import LABELS, SIDE_NAMES

COLOURS_FOLDER = 'group/colours'
ITK_SNAP, FSLEYES = f'{COLOURS_FOLDER}/itksnap.txt', f'{COLOURS_FOLDER}/fsleyes.lut'
# From the palette of Okabe and Ito, which colour-blind readers can tell apart.
COLOURS = {17: (240, 228, 66), 53: (86, 180, 233), 18: (213, 94, 0), 54: (204, 121, 167)}


def colour_tables() -> dict[str, bytes]:
    """Give the content of each viewer's table, by its name in the output folder."""
    itk_snap, fsleyes = ['0 0 0 0 0 0 0 "Clear Label"\n'], []
    for (hemi, structure), value in sorted(LABELS.items(), key=lambda item: item[1]):
        name, (red, green, blue) = f'{SIDE_NAMES[hemi].title()} {structure}', COLOURS[value]
        itk_snap.append(f'{value} {red} {green} {blue} 1 1 1 "{name}"\n')
        fsleyes.append(f'{value} {red / 255:.3f} {green / 255:.3f} {blue / 255:.3f} {name}\n')
    return {ITK_SNAP: ''.join(itk_snap).encode(), FSLEYES: ''.join(fsleyes).encode()}
