// Writing and reading review.tsv. The group level reads it with inputs/verdicts.py.

const COLUMNS = ['scan', 'hemi', 'verdict', 'note', 'contrast', 'mask'];
const SIDE_WORDS = {'': 'LR', both: 'LR', l: 'L', lh: 'L', left: 'L', r: 'R', rh: 'R', right: 'R'};
const VERDICT_WORDS = {'': null, accept: 'accept', accepted: 'accept', reject: 'reject', rejected: 'reject'};

const tidy = text => text.replace(/\s+/g, ' ').trim();

function tableText(rows) {
  const cell = value => {
    const text = (tidy(value ?? '') || 'n/a').replace(/^(?=[=+\-@"])/, "'"); // else a spreadsheet runs it
    return text.includes('"') ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const lines = [COLUMNS, ...rows.map(row => COLUMNS.map(name => cell(row[name])))];
  return lines.map(cells => cells.join('\t') + '\n').join('');
}

// Split text into rows of cells, of which any may be in quotes.
function splitTable(text, delimiter) {
  const cell = new RegExp(`(?: *"((?:[^"]|"")*)"|([^${delimiter}\\n]*))(${delimiter}|\\n)`, 'g');
  const rows = [[]];
  for (const [, quoted, plain, end] of `${text}\n`.matchAll(cell)) {
    rows.at(-1).push(tidy(quoted?.replaceAll('""', '"') ?? plain).replace(/^n\/a$/i, ''));
    if (end === '\n') rows.push([]);
  }
  return rows;
}

// Give one row for each side that a table names, or throw an error that says which line is wrong.
function readTable(text) {
  const lines = text.split(/\r\n?|\n/);
  const first = lines.findIndex(line => ['scan', 'verdict'].every(
    name => line.toLowerCase().split(/[\t,;]/).some(cell => tidy(cell.replaceAll('"', '')) === name)));
  if (first < 0) throw new Error('its first line must name the columns scan, hemi, verdict and note');
  const [headings, ...body] = splitTable(lines.slice(first).join('\n'), lines[first].match(/[\t,;]/)[0]);
  const names = headings.map(name => name.toLowerCase()
    .replace(/^(hemisphere|side)$/, 'hemi').replace(/^(reason|notes|comments?|remarks?)$/, 'note'));
  if (!names.includes('hemi')) throw new Error('it needs a column hemi');
  return body.flatMap((cells, index) => {
    if (cells.join() === headings.join()) return [];
    const cell = name => cells[names.indexOf(name)] ?? '', line = first + index + 2;
    const choice = (name, words) => {
      const word = cell(name).normalize('NFKC').toLowerCase();
      if (Object.hasOwn(words, word)) return words[word];
      throw new Error(`in line ${line}, the ${name} "${cell(name)}" is not understood`);
    };
    const row = {
      line, scan: cell('scan'), contrast: cell('contrast'), mask: cell('mask').toLowerCase(),
      verdict: choice('verdict', VERDICT_WORDS), note: cell('note').replace(/^'(?=[=+\-@"])/, ''),
    };
    return row.verdict || row.note ? [...choice('hemi', SIDE_WORDS)].map(hemi => ({...row, hemi})) : [];
  });
}
