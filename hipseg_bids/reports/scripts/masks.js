// A mask on its scan's own grid, and its outline on any plane of a box.

const LABELS = {hippocampus: {L: 17, R: 53}, amygdala: {L: 18, R: 54}};
const OUTLINE_MM = 0.5;

// Unpack the PackedLabels of a record.
async function unpackLabels({Start: start, Shape: shape, Voxels: packed}) {
  const bytes = Uint8Array.from(atob(packed), character => character.charCodeAt(0));
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream('deflate'));
  return {start, shape, voxels: new Uint8Array(await new Response(stream).arrayBuffer())};
}

// One label value as it lies in a box. The affine leads from the box's voxels to the scan's.
class Mask {
  constructor(labels, value, affine) {
    Object.assign(this, labels, {value});
    const columns = [0, 1, 2, 3].flatMap(at => [affine[at], affine[at + 4], affine[at + 8], +(at === 3)]);
    const shift = new DOMMatrix().translate(...labels.start.map(index => -index));
    this.toLabels = shift.multiply(new DOMMatrix(columns));
    this.measure();
  }

  // Find the count of voxels, and their least, greatest and mean place in the box.
  measure() {
    const toBox = affineFunction(this.toLabels.inverse());
    const [width, depth] = this.shape, sum = [0, 0, 0];
    this.low = [Infinity, Infinity, Infinity];
    this.high = [-Infinity, -Infinity, -Infinity];
    this.count = 0;
    for (let at = -1; (at = this.voxels.indexOf(this.value, at + 1)) >= 0; this.count++) {
      const row = Math.floor(at / width);
      toBox(at % width, row % depth, Math.floor(row / depth)).forEach((place, axis) => {
        this.low[axis] = Math.min(this.low[axis], place);
        this.high[axis] = Math.max(this.high[axis], place);
        sum[axis] += place;
      });
    }
    this.centre = sum.map(total => total / this.count);
    const corner = toBox(0, 0, 0), edges = [toBox(1, 0, 0), toBox(0, 1, 0), toBox(0, 0, 1)];
    this.reach = corner.map((start, axis) => edges.reduce((total, end) => total + Math.abs(end[axis] - start), 0));
  }

  // Tell whether a place along one of the box's axes is within a voxel of the mask.
  isNear(place, axis) {
    return place > this.low[axis] - this.reach[axis] && place < this.high[axis] + this.reach[axis];
  }

  // Interpolate linearly between the eight voxels round a place in the labels.
  shareAt(x, y, z) {
    const [width, depth, height] = this.shape;
    if (x <= -1 || y <= -1 || z <= -1 || x >= width || y >= depth || z >= height) return 0;
    let share = 0;
    for (let corner = 0; corner < 8; corner++) {
      const i = Math.floor(x) + (corner & 1);
      const j = Math.floor(y) + (corner >> 1 & 1);
      const k = Math.floor(z) + (corner >> 2);
      const inside = i >= 0 && j >= 0 && i < width && j < depth;
      if (inside && this.voxels[i + width * (j + depth * k)] === this.value) {
        share += (1 - Math.abs(x - i)) * (1 - Math.abs(y - j)) * (1 - Math.abs(z - k));
      }
    }
    return share;
  }

  // Give the share of each point of a slice that lies in the mask, in rows from the top.
  shares(plane, slice, shape) {
    const toLabels = affineFunction(this.toLabels), place = [slice, slice, slice];
    const width = shape[plane.right] / OUTLINE_MM + 1, height = shape[plane.up] / OUTLINE_MM + 1;
    const values = new Float32Array(width * height);
    for (let row = 0; row < height && this.isNear(slice, plane.across); row++) {
      place[plane.up] = shape[plane.up] - 0.5 - row * OUTLINE_MM;
      for (let column = 0; column < width && this.isNear(place[plane.up], plane.up); column++) {
        place[plane.right] = column * OUTLINE_MM - 0.5;
        if (!this.isNear(place[plane.right], plane.right)) continue;
        values[row * width + column] = this.shareAt(...toLabels(...place));
      }
    }
    return {values, width};
  }
}

// DOMMatrix.transformPoint would do, but is far too slow for every voxel.
function affineFunction({m11, m21, m31, m41, m12, m22, m32, m42, m13, m23, m33, m43}) {
  return (x, y, z) => [
    m11 * x + m21 * y + m31 * z + m41,
    m12 * x + m22 * y + m32 * z + m42,
    m13 * x + m23 * y + m33 * z + m43,
  ];
}

// Trace by marching squares where the shares pass one half, as an SVG path in millimetres.
function outlinePath({values, width}) {
  let path = '';
  for (let at = 0; at < values.length - width; at++) {
    const inside = (values[at] > 0.5) + (values[at + 1] > 0.5)
      + (values[at + width] > 0.5) + (values[at + width + 1] > 0.5);
    if (inside % 4 === 0 || at % width === width - 1) continue;
    let crossings = 0;
    for (const [from, step] of [[at, 1], [at + 1, width], [at + width, 1], [at, width]]) {
      const a = values[from], b = values[from + step], along = (0.5 - a) / (b - a);
      if (a > 0.5 === b > 0.5) continue;
      const x = from % width + (step === 1 ? along : 0);
      const y = Math.floor(from / width) + (step === 1 ? 0 : along);
      path += `${'ML'[crossings++ % 2]}${(x * OUTLINE_MM).toFixed(2)} ${(y * OUTLINE_MM).toFixed(2)}`;
    }
  }
  return path;
}
