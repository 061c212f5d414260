// The review page: which scans are listed, which is shown, and what each key and button does.

const CARDS = 12;
const CHOICES = ['flag', 'group', 'verdict', 'gallery', 'blind', 'bids'];

const study = JSON.parse(byId('study').textContent);
const verdicts = new Verdicts(study);
const isOn = id => byId(id).checked;
const isOpen = side => side.hasMask && !side.verdict && !side.excluded;
const say = text => { byId('status').textContent = text; };

let listed = [], position = 0, pictures = [], drawn = [], lastSide = 'L';
const current = () => listed[position];
const sideOf = hemi => current().sides.find(side => side.hemi === hemi);

function nameOf(scan) {
  return isOn('blind') ? `Scan ${study.scans.indexOf(scan) + 1}` : `${scan.keys.scan}_${scan.keys.contrast}`;
}

// List the scans anew. A verdict does not do that, so that the last scan is still one step back.
function filter(wanted) {
  const [flag, group, verdict] = ['flag', 'group', 'verdict'].map(id => byId(id).value);
  const fits = side => (!flag || flag.includes(side.flag))
    && (!verdict || (verdict === 'none' ? isOpen(side) : side.verdict === verdict));
  listed = study.scans.filter(scan => scan.sides.some(fits) && (!group || scan.group === group));
  position = Math.max(0, listed.indexOf(wanted));
  show();
}

function goTo(scan) {
  if (!listed.includes(scan)) listed.splice(position, 0, scan);
  position = listed.indexOf(scan);
  show();
}

function move(step) {
  const isEnd = position + step >= listed.length;
  position = Math.max(0, Math.min(position + step, listed.length - 1));
  show();
  if (isEnd) say('That was the last scan of this list. Press S to save the verdicts.');
}

function show() {
  const scan = current(), first = position - position % CARDS;
  document.body.classList.toggle('blind', isOn('blind'));
  byId('empty').hidden = Boolean(scan);
  byId('scan').hidden = !scan;
  showProgress();
  if (!scan) return;
  storage.write('place', `${scan.keys.scan} ${scan.keys.contrast}`);
  showLabels(scan);
  const scans = isOn('gallery') ? listed.slice(first, first + CARDS) : [scan];
  const wanted = [isOn('gallery'), ...scans];
  if (wanted.length !== drawn.length || wanted.some((each, at) => each !== drawn[at])) {
    drawn = wanted;
    draw(scans);
  }
  labelCards(scans);
}

function showProgress() {
  const open = study.scans.filter(scan => scan.sides.some(isOpen)).length, unsaved = verdicts.unsaved.length;
  const rejected = verdicts.sides.filter(side => side.verdict === 'reject').length;
  byId('progress').textContent = `Scans left: ${open} of ${study.scans.length}. Sides rejected: ${rejected}.`;
  byId('unsaved').textContent = unsaved ? `Sides not yet saved: ${unsaved}.` : '';
  byId('forgetful').hidden = storage.works;
}

function showLabels(scan) {
  const {participant_id: person, scan: name, contrast} = scan.keys, blind = isOn('blind');
  byId('name').textContent = nameOf(scan);
  byId('place').textContent = [`${position + 1} of ${listed.length}`, !blind && scan.group,
    scan.method === 'edited' ? 'corrected mask' : `mask by ${scan.method}`].filter(Boolean).join(' · ');
  byId('person').hidden = blind || !scan.hasPage;
  byId('person').href = `./${encodeURIComponent(person)}.html#${encodeURIComponent(`${name}_${contrast}`)}`;
  for (const side of scan.sides) {
    byId(`summary-${side.hemi}`).replaceChildren(...sideSummary(side));
    byId(`details-${side.hemi}`).textContent = sideDetails(side, verdicts.earlier(side));
    byId(`note-${side.hemi}`).value = side.note;
    byId(`accept-${side.hemi}`).disabled = !side.hasMask;
    for (const verdict of Object.keys(MARKS)) byId(`${verdict}-${side.hemi}`).ariaPressed = side.verdict === verdict;
  }
  for (const [id, text] of Object.entries(viewerCommands(study, scan, byId('bids').value))) {
    byId(id).textContent = blind ? '' : text;
  }
}

async function draw(scans) {
  const asked = drawn, gallery = isOn('gallery');
  const cards = scans.map(scan => {
    if (!gallery) return element('div');
    const card = element('div', {className: 'card', onclick: () => goTo(scan)}, element('p'));
    card.ondblclick = () => byId('gallery').click();
    return card;
  });
  if (gallery) byId('view').replaceChildren(...cards);
  byId('view').className = gallery ? 'gallery' : '';
  const made = await Promise.all(scans.map(scan => picturesOf(scan, gallery ? SMALL : LARGE)));
  if (asked !== drawn) return; // the reviewer has already moved on
  pictures = made;
  cards.forEach((card, at) => card.prepend(made[at].node));
  byId('view').replaceChildren(...cards);
  labelCards(scans);
  setTimeout(() => listed.slice(position + 1, position + 4).filter(scan => scan.slices).forEach(loadScan));
}

function labelCards(scans) {
  byId('view').querySelectorAll('.card').forEach((card, at) => {
    if (!isOn('gallery')) return;
    const sides = scans[at].sides.map(side => element('span', {}, ...sideSummary(side)));
    card.lastChild.replaceChildren(element('span', {className: 'whole'}, nameOf(scans[at])), ...sides);
    card.ariaCurrent = scans[at] === current();
    if (scans[at] === current()) card.scrollIntoView({block: 'nearest'});
  });
}

function rate(hemis, verdict) {
  const sides = [...hemis].map(sideOf).filter(side => side.hasMask || verdict === 'reject');
  if (sides.length) verdicts.change(sides.map(side => [side, {verdict}]));
  const names = sides.map(side => SIDE_NAMES[side.hemi].toLowerCase()).join(' and ');
  say(`${nameOf(current())}: ${names ? `${verdict}ed ${names}` : 'there is no mask to accept'}.`);
  lastSide = hemis[0];
  move(hemis.length - 1);
}

function undo() {
  const [side] = verdicts.undo();
  if (side) goTo(study.scans.find(scan => scan.sides.includes(side)));
  say(side ? 'Undone.' : 'There is nothing to undo.');
}

function save() {
  const file = new Blob([verdicts.save()], {type: 'text/tab-separated-values'});
  element('a', {href: URL.createObjectURL(file), download: 'review.tsv'}).click();
  say('Saved to your downloads. Move review.tsv into the folder of this page, and run the group level again.');
  showProgress();
}

async function load({target: input}) {
  const [file] = input.files;
  try {
    const {taken, outdated} = verdicts.load(await file.text());
    say(`Sides loaded: ${taken}.${outdated ? ` Not loaded, as their mask has changed or gone: ${outdated}.` : ''}`);
  } catch (error) {
    say(`Nothing was loaded from ${file.name}: ${error.message}.`);
  }
  input.value = '';
  filter(current());
}

const scroll = step => pictures.forEach(each => each.step(step));

// By the id of their button, whose aria-keyshortcuts gives their keys.
const ACTIONS = {
  'accept-L': () => rate('L', 'accept'),
  'reject-L': () => rate('L', 'reject'),
  'accept-R': () => rate('R', 'accept'),
  'reject-R': () => rate('R', 'reject'),
  accept: () => rate('LR', 'accept'),
  reject: () => rate('LR', 'reject'),
  previous: () => move(-1),
  next: () => move(1),
  up: () => scroll(1),
  down: () => scroll(-1),
  note: () => byId(`note-${lastSide}`).focus(),
  load: () => byId('file').click(),
  undo,
  save,
};
for (const [id, action] of Object.entries(ACTIONS)) byId(id).addEventListener('click', action);
byId('file').addEventListener('change', load);

addEventListener('keydown', event => {
  const {target, key} = event;
  if (target.matches('input[type=text]')) {
    if (!event.isComposing && (key === 'Enter' || key === 'Escape')) target.blur();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches('select') && key.startsWith('Arrow')) return;
  // The digits go by their place, since a French keyboard gives them only with Shift.
  const name = event.code.match(/^Digit(\d)$/)?.[1] ?? key;
  const control = document.querySelector(`[aria-keyshortcuts~="${CSS.escape(name)}" i]`);
  if (!control || control.closest('[hidden]')) return;
  event.preventDefault();
  // A key that is held down must not rate scans that nobody has seen.
  if (!event.repeat || key.startsWith('Arrow')) control.click();
});

for (const hemi of 'LR') {
  const input = byId(`note-${hemi}`);
  let isNewStep = true;
  input.addEventListener('focus', () => { isNewStep = true; });
  input.addEventListener('input', () => {
    verdicts.change([[sideOf(hemi), {note: input.value}]]);
    if (!isNewStep) verdicts.history.pop(); // a note is undone whole, not letter by letter
    isNewStep = false;
    showProgress();
  });
}

for (const id of CHOICES) {
  const control = byId(id), property = control.type === 'checkbox' ? 'checked' : 'value';
  control[property] = storage.read(id) ?? control[property];
  if (control.selectedIndex < 0) control.value = '';
  control.addEventListener('input', () => {
    const hidesGroup = id === 'blind' && byId('group').value;
    if (hidesGroup) byId('group').value = '';
    if (id === 'blind') say('');
    storage.write(id, control[property]);
    storage.write('group', byId('group').value);
    if (control.matches('select') || hidesGroup) filter();
    else show();
  });
}
// A list that was chosen from with the mouse gives the arrow keys back.
for (const list of document.querySelectorAll('select')) {
  list.addEventListener('pointerdown', () => list.addEventListener('change', () => list.blur(), {once: true}));
}
for (const button of document.querySelectorAll('[data-copies]')) {
  button.addEventListener('click', () => navigator.clipboard.writeText(byId(button.dataset.copies).textContent));
}

addEventListener('storage', ({key}) => { // the same page is open in another tab
  if (!key?.includes(' sub-')) return;
  verdicts.restore();
  show();
});
addEventListener('beforeunload', event => {
  if (!storage.works && verdicts.unsaved.length) event.preventDefault();
});

const place = storage.read('place');
filter(study.scans.find(({keys}) => `${keys.scan} ${keys.contrast}` === place));
