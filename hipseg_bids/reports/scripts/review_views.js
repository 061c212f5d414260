// The pictures and labels of one scan on the review page, large or as a card of the gallery.

// Each row's panels, as a plane and how far through the mask it cuts; by default at its centre.
const LARGE = [
  [['sagittal'], ['axial']],
  [['coronal', 0.85], ['coronal', 0.65], ['coronal', 0.42], ['coronal', 0.2]],
];
const SMALL = [[['sagittal'], ['coronal', 0.7]]];
const MARKS = {accept: '✓ accepted', reject: '✗ rejected'};
const NO_PICTURE = 'There is no picture of this mask. To get one, run the participant level again '
  + 'without --no-reports, and then the group level. Or open the scan in a viewer.';
const MAX_LOADED = 60;

const loaded = new Map();

// Give a scan's picture and its mask of each side. The latest few are kept.
function loadScan(scan) {
  if (!loaded.has(scan)) {
    const parts = [loadPicture(scan.slices.url), scan.labels && unpackLabels(scan.labels)];
    loaded.set(scan, Promise.all(parts).then(([image, labels]) => {
      const mask = hemi => labels && new Mask(labels, LABELS.hippocampus[hemi], scan.slices.affines[hemi]);
      return {image, masks: {L: mask('L'), R: mask('R')}};
    }, () => null));
    if (loaded.size > MAX_LOADED) loaded.delete(loaded.keys().next().value);
  }
  return loaded.get(scan);
}

// Give the pictures of both sides, with a function `step` that moves through all their slices.
async function picturesOf(scan, layout) {
  const node = element('div', {className: 'pictures'}), moves = [];
  const found = scan.slices && await loadScan(scan);
  if (!found) node.append(...standIn(scan));
  for (const hemi of found ? 'LR' : '') {
    const mask = found.masks[hemi], {shape} = scan.slices;
    const layers = mask ? [{mask, name: 'hippocampus', colour: '#f0e442'}] : [];
    const rows = layout.map(row => element('div', {className: 'row'}, ...row.map(([name, share]) => {
      const panel = new Panel(found.image, shape, hemi, name);
      moves.push(step => panel.show(panel.slice + step, layers));
      if (layout === LARGE) onWheel(panel.node, moves.at(-1));
      panel.show(panel.sliceThrough(mask, share), layers);
      return panel.node;
    })));
    const beyond = mask?.count && shape.some((size, axis) => mask.low[axis] < -1 || mask.high[axis] > size);
    node.append(element('div', {}, ...rows, beyond && element('p', {className: 'warning'},
      'This mask reaches beyond the picture. Open it in a viewer to see all of it.')));
  }
  return {node, step: step => moves.forEach(move => move(step))};
}

function standIn(scan) {
  const note = text => element('p', {className: 'note whole'}, text);
  if (!scan.maskFile) return [note('No mask was made of this scan.')];
  if (!scan.outlines) return [note(NO_PICTURE)];
  const figure = element('img', {className: 'whole', src: scan.outlines, alt: "Each method's outline"});
  figure.onerror = () => figure.parentNode.replaceChildren(note(NO_PICTURE));
  return [figure, note(`An earlier version drew these planes, with every method's outline. The verdict is on
    that of ${scan.method}; hipnet's is yellow, and synth's blue. The left side is above the right.`)];
}

function sideSummary(side) {
  const mark = MARKS[side.verdict] ?? (side.hasMask ? 'not reviewed' : 'no mask');
  return [
    element('strong', {}, SIDE_NAMES[side.hemi]), ' ',
    element('span', {className: `flag ${side.flag}`}, side.flag), ' ',
    element('span', {className: `verdict ${side.verdict ?? ''}`}, mark),
  ];
}

function sideDetails(side, earlier) {
  return [
    side.reason && `Automatic check: ${side.reason}.`,
    side.finding && `Finding: ${side.finding}.`,
    side.predictedDice && !side.reason.includes('predicted') && `Predicted Dice ${side.predictedDice.toFixed(2)}.`,
    side.excluded && `--exclude drops this side whatever the verdict: ${side.excluded}.`,
    earlier && `The mask has changed since it was ${earlier.verdict}ed${earlier.note ? ` (${earlier.note})` : ''}.`,
  ].filter(Boolean).join(' ');
}
