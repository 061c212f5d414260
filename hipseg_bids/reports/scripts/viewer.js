// The viewer on a person's page: three planes of each side, with outlines that can be switched.

const MAJORITY = '#d55e00', MINORITY = '#0072b2';

// Give as SVG paths the points that most of the raters mark, and those that half or fewer do.
function disagreement(panel, masks) {
  const found = masks.map(mask => mask.shares(panel.plane, panel.slice, panel.shape));
  const [{width, values}] = found, paths = {[MAJORITY]: '', [MINORITY]: ''};
  values.forEach((_, at) => {
    const votes = found.filter(each => each.values[at] > 0.5).length;
    if (votes === 0 || votes === masks.length) return;
    const [x, y] = [at % width, Math.floor(at / width)].map(index => (index - 0.5) * OUTLINE_MM);
    paths[2 * votes > masks.length ? MAJORITY : MINORITY] += `M${x} ${y}h${OUTLINE_MM}v${OUTLINE_MM}H${x}z`;
  });
  return Object.entries(paths).map(([fill, d]) => svgElement('path', {d, fill, class: 'disputed'}));
}

// Build one side's panels and sliders, and give a function that redraws them.
function buildSide(viewer, image, {slices, outlines}, hemi) {
  const isOn = name => viewer.querySelector(`input[name="${CSS.escape(name)}"]`)?.checked;
  const masks = new Map();
  const maskOf = (outline, structure) => {
    const key = `${outline.method} ${structure}`;
    if (!masks.has(key)) masks.set(key, new Mask(outline.unpacked, LABELS[structure][hemi], slices.affines[hemi]));
    return masks.get(key);
  };
  const layers = () => outlines.filter(({method}) => isOn('outlines') && isOn(`method-${method}`)).reverse()
    .flatMap(outline => ['hippocampus', ...isOn('amygdala') ? ['amygdala'] : []].map(structure => (
      {mask: maskOf(outline, structure), name: `method-${outline.method} ${structure}`, colour: outline.colour})));

  const views = Object.keys(PLANES).map(name => {
    const panel = new Panel(image, slices.shape, hemi, name), title = `${SIDE_NAMES[hemi]}, ${name}`;
    const slider = element('input', {type: 'range', min: 1, max: panel.slices, ariaLabel: title});
    const caption = element('span');
    const show = (slice = panel.slice) => {
      panel.show(slice, layers());
      if (isOn('outlines') && isOn('disagreement')) {
        const raters = outlines.filter(each => each.isRater).map(each => maskOf(each, 'hippocampus'));
        panel.overlay.prepend(...disagreement(panel, raters));
      }
      slider.value = panel.slice + 1;
      caption.textContent = `${title} ${slider.value}/${slider.max}`;
    };
    slider.oninput = () => show(slider.value - 1);
    onWheel(panel.node, step => show(panel.slice + step));
    show(panel.sliceThrough(outlines[0] && maskOf(outlines[0], 'hippocampus')));
    const node = element('div', {className: 'view'}, panel.node, element('label', {}, caption, slider));
    node.style.flexGrow = panel.node.style.flexGrow;
    return {panel, show, node};
  });

  // A click in one plane brings the other two to that point.
  for (const {panel: {node, plane, shape}} of views) {
    node.onclick = ({clientX, clientY}) => {
      const box = node.getBoundingClientRect(), place = [];
      place[plane.right] = (clientX - box.left) / box.width * shape[plane.right] - 0.5;
      place[plane.up] = (box.bottom - clientY) / box.height * shape[plane.up] - 0.5;
      for (const {panel, show} of views) show(place[panel.plane.across]);
    };
  }
  viewer.querySelector('.planes').append(element('div', {className: 'row'}, ...views.map(view => view.node)));
  return () => views.forEach(view => view.show());
}

async function buildViewer(viewer) {
  const data = JSON.parse(viewer.querySelector('script').textContent), planes = viewer.querySelector('.planes');
  const image = await loadPicture(data.slices.url).catch(() => null);
  if (!image) {
    planes.replaceChildren('The picture of this scan was not found. It must lie in the folder beside this page.');
    return;
  }
  for (const outline of data.outlines) outline.unpacked = await unpackLabels(outline.labels);
  planes.replaceChildren();
  for (const hemi of 'LR') viewer.addEventListener('change', buildSide(viewer, image, data, hemi));
}

document.querySelectorAll('.viewer').forEach(buildViewer);
addEventListener('keydown', ({key, ctrlKey, metaKey, altKey}) => {
  if (key.toLowerCase() !== 'o' || ctrlKey || metaKey || altKey) return;
  document.querySelectorAll('input[name="outlines"]').forEach(box => box.click());
});
