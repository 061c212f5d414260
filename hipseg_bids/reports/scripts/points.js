// A chart is one stop for the Tab key, and the arrow keys move between its points.

const STEPS = {ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1};

for (const chart of document.querySelectorAll('svg.points')) {
  chart.firstElementChild.tabIndex = 0;
  chart.addEventListener('keydown', event => {
    if (!STEPS[event.key] || event.altKey) return;
    event.preventDefault();
    const next = event.target[STEPS[event.key] > 0 ? 'nextElementSibling' : 'previousElementSibling'];
    if (!next) return;
    event.target.tabIndex = -1;
    next.tabIndex = 0;
    next.focus();
  });
}
