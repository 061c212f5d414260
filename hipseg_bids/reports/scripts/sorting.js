// A click or Enter on a heading sorts its table.

for (const heading of document.querySelectorAll('thead th')) {
  const sort = () => {
    const body = heading.closest('table').tBodies[0];
    const sign = heading.ariaSort === 'ascending' ? -1 : 1;
    for (const other of heading.parentNode.children) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? 'ascending' : 'descending';
    const text = row => row.cells[heading.cellIndex].textContent.trim();
    const number = cell => cell.startsWith('<') ? 0 : parseFloat(cell.replaceAll(',', ''));
    body.append(...[...body.rows].sort((one, other) => {
      const [a, b] = [text(one), text(other)];
      const missing = (a === 'n/a') - (b === 'n/a');
      return missing || sign * (number(a) - number(b) || a.localeCompare(b, 'en', {numeric: true}));
    }));
  };
  heading.tabIndex = 0;
  heading.addEventListener('click', sort);
  heading.addEventListener('keydown', event => event.key === 'Enter' && sort());
}
