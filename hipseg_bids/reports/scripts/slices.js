// Showing any slice of the picture that reports/slices.py draws.
// A box's axes run rightwards (0), forwards along the hippocampus (1) and upwards (2).

const PLANES = {
  sagittal: {across: 0, right: 1, up: 2, ends: 'PA'},
  coronal: {across: 1, right: 0, up: 2, ends: 'LR'},
  axial: {across: 2, right: 0, up: 1, ends: 'LR'},
};
const ZOOM = 4;

async function loadPicture(url) {
  const image = element('img', {src: url});
  await new Promise((resolve, reject) => Object.assign(image, {onload: resolve, onerror: reject}));
  return image;
}

// One plane of one side: a canvas for the slice, with an SVG over it for the outlines.
class Panel {
  constructor(image, shape, hemi, name) {
    Object.assign(this, {image, shape, hemi, name, plane: PLANES[name]});
    const width = shape[this.plane.right], height = shape[this.plane.up];
    this.slices = shape[this.plane.across];
    this.voxels = element('canvas', {width, height});
    this.canvas = element('canvas', {width: ZOOM * width, height: ZOOM * height});
    this.overlay = svgElement('svg', {viewBox: `0 0 ${width} ${height}`, 'aria-hidden': true});
    const ends = [...this.plane.ends].map(letter => element('span', {}, letter));
    this.node = element('div', {className: `panel ${name}`, role: 'img'}, this.canvas, this.overlay, ...ends);
    this.node.style.aspectRatio = this.node.style.flexGrow = width / height;
  }

  // Show a slice, with an outline for each of the layers: {mask, name, colour}.
  show(slice, layers) {
    this.slice = Math.max(0, Math.min(Math.round(slice), this.slices - 1));
    this.node.ariaLabel = `${SIDE_NAMES[this.hemi]} side, ${this.name} slice ${this.slice + 1} of ${this.slices}`;
    this.paint();
    this.overlay.replaceChildren(...layers.map(({mask, name, colour}) => {
      const d = outlinePath(mask.shares(this.plane, this.slice, this.shape));
      return svgElement('path', {d, class: name, stroke: colour});
    }));
  }

  // A page may copy pixels from a file beside it but not read them, so slices are cut as strips.
  paint() {
    const [width, depth, height] = this.shape, {image, slice} = this;
    const pen = this.voxels.getContext('2d'), top = x => (x + (this.hemi === 'R') * width) * height;
    pen.imageSmoothingEnabled = false;
    if (this.name === 'sagittal') pen.drawImage(image, 0, top(slice), depth, height, 0, 0, depth, height);
    if (this.name === 'axial') pen.setTransform(0, -1, 1, 0, 0, depth);
    for (let x = 0; x < width; x++) {
      if (this.name === 'coronal') pen.drawImage(image, slice, top(x), 1, height, x, 0, 1, height);
      if (this.name === 'axial') pen.drawImage(image, 0, top(x) + height - 1 - slice, depth, 1, 0, x, depth, 1);
    }
    const screen = this.canvas.getContext('2d');
    screen.imageSmoothingQuality = 'high';
    screen.drawImage(this.voxels, 0, 0, this.canvas.width, this.canvas.height);
  }

  // Give the slice that lies a share of the way through a mask, or else at its centre.
  sliceThrough(mask, share) {
    const axis = this.plane.across;
    if (!mask?.count) return (share ?? 0.5) * this.slices;
    return share ? mask.low[axis] + share * (mask.high[axis] - mask.low[axis]) : mask.centre[axis];
  }
}

// Call back with a step of 1 or -1 for each notch of the wheel, or its like on a touchpad.
function onWheel(node, step) {
  let rolled = 0;
  node.addEventListener('wheel', event => {
    event.preventDefault();
    rolled += event.deltaMode ? 100 * event.deltaY : event.deltaY;
    if (Math.abs(rolled) < 25) return;
    step(-Math.sign(rolled));
    rolled = 0;
  }, {passive: false});
}
