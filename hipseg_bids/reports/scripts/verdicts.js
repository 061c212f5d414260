// The verdicts: those that the page was written with, under the changes made in this browser.

// What this page keeps in the browser. Where that is forbidden or full, nothing is kept.
const storage = {
  works: true,
  read(name) {
    try {
      return JSON.parse(localStorage.getItem(`${location.pathname} ${name}`));
    } catch {
      return null;
    }
  },
  write(name, value) {
    try {
      localStorage.setItem(`${location.pathname} ${name}`, JSON.stringify(value));
    } catch {
      this.works = false;
    }
  },
};

const stateOf = side => JSON.stringify([side.verdict, tidy(side.note)]);

class Verdicts {
  constructor(study) {
    this.unused = study.unused;
    this.history = [];
    this.sides = study.scans.flatMap(scan => scan.sides.map(side => Object.assign(side, {
      scan: scan.keys.scan, contrast: scan.keys.contrast, written: stateOf(side),
    })));
    this.restore();
  }

  // Take up this browser's changes, unless review.tsv has since been changed somewhere else.
  // `saved` lists the states of a side that this browser has seen in that file or saved to it.
  restore() {
    for (const side of this.sides) {
      const kept = storage.read(storageName(side));
      const holds = kept && kept.state !== side.written && kept.saved.includes(side.written);
      [side.verdict, side.note] = JSON.parse(holds ? kept.state : side.written);
      side.saved = holds ? kept.saved : [side.written];
      if (kept && !holds) this.keep(side);
    }
  }

  keep(side) {
    storage.write(storageName(side), {state: stateOf(side), saved: side.saved});
  }

  // Make changes, given as pairs of a side and its new values, as one step that can be undone.
  change(changes) {
    this.history.push(changes.map(([side]) => [side, {verdict: side.verdict, note: side.note}]));
    for (const [side, values] of changes) this.keep(Object.assign(side, values));
  }

  // Take back the last step, and give the sides that it had changed.
  undo() {
    const changes = this.history.pop() ?? [];
    for (const [side, values] of changes) this.keep(Object.assign(side, values));
    return changes.map(([side]) => side);
  }

  get unsaved() {
    return this.sides.filter(side => stateOf(side) !== side.saved.at(-1));
  }

  // Give what was said of another mask of a side that has no verdict now.
  earlier(side) {
    return side.verdict ? undefined : this.unused.find(row => row.verdict && isSameSide(row, side));
  }

  // Give the content of review.tsv. A verdict on another mask stays until a new one replaces it.
  save() {
    for (const side of this.unsaved) {
      side.saved.push(stateOf(side));
      this.keep(side);
    }
    const rows = this.sides.filter(side => side.verdict || tidy(side.note));
    const waiting = this.unused.filter(row => !rows.some(side => side.verdict && isSameSide(row, side)));
    const name = row => `${row.scan} ${row.contrast} ${row.hemi}`;
    return tableText([...rows, ...waiting].sort((a, b) => name(a).localeCompare(name(b))));
  }

  // Add a table's verdicts. Give the counts of those that were taken and that fit no mask.
  load(text) {
    const find = sideFinder(this.sides), changes = new Map(), others = [];
    for (const row of readTable(text)) {
      const side = find(row), before = changes.get(side);
      if (!side && !row.mask) throw new Error(`in line ${row.line}, no scan is called "${row.scan}"`);
      // The group level has already tied a typed verdict to the mask that it was first applied to.
      const isOutdated = old => isSameSide(old, side) && stateOf(old) === stateOf(row);
      if (row.mask ? row.mask !== side?.mask : this.unused.some(isOutdated)) others.push(row);
      else if (before?.verdict && row.verdict && before.verdict !== row.verdict) {
        throw new Error(`line ${row.line} contradicts an earlier line`);
      } else changes.set(side, {verdict: row.verdict ?? before?.verdict ?? null, note: row.note});
    }
    this.change([...changes]);
    const known = new Set(this.unused.map(storageName));
    this.unused.push(...others.filter(row => row.mask && !known.has(storageName(row))));
    return {taken: changes.size, outdated: others.length};
  }
}

const storageName = side => `${side.scan} ${side.mask}`;
const isSameSide = (a, b) => a.scan === b.scan && a.hemi === b.hemi && a.contrast === b.contrast;

// Give a function that finds the side that a row names, as people type such names.
function sideFinder(sides) {
  const byName = new Map(sides.map(side => [`${side.scan} ${side.contrast} ${side.hemi}`.toLowerCase(), side]));
  return row => {
    const [, scan, suffix] = row.scan.match(/^(?:sub-)?(.*?)(?:_(?:(t[12]w|flair)|unit1)(?:\.nii(?:\.gz)?)?)?$/i);
    const contrasts = row.contrast || suffix ? [row.contrast || suffix] : ['T1w', 'T2w', 'FLAIR'];
    return contrasts.map(contrast => byName.get(`sub-${scan} ${contrast} ${row.hemi}`.toLowerCase())).find(Boolean);
  };
}
