// Draws each chart when it comes into view, and filters the history.
'use strict';

const figures = new Map([...document.querySelectorAll('.chart')].map(
    chart => [chart, JSON.parse(chart.firstElementChild.textContent)]));

function theme() {
  const style = getComputedStyle(document.body);
  const color = name => style.getPropertyValue(`--${name}`);
  const axis = {
    gridcolor: color('rule'),
    zeroline: false,
    automargin: true,
    ticklabelstandoff: 6,
  };
  return {
    layout: {
      font: {family: style.fontFamily, size: 11.5, color: color('faint')},
      paper_bgcolor: color('card'),
      plot_bgcolor: color('card'),
      margin: {l: 10, r: 24, t: 10, b: 10},
      hovermode: 'closest',
      hoverlabel: {
        bgcolor: color('card'),
        bordercolor: color('faint'),
        font: {family: style.fontFamily, color: color('ink')},
        align: 'left',
      },
      xaxis: axis,
      yaxis: axis,
    },
  };
}

async function draw(chart) {
  const {data, layout} = figures.get(chart);
  await Plotly.react(
      chart, data, {...layout, template: theme()},
      {displayModeBar: false, responsive: true});
  chart.classList.add('drawn');
}

const watcher = new IntersectionObserver(entries => {
  for (const {target, isIntersecting} of entries) {
    if (!isIntersecting) continue;
    watcher.unobserve(target);
    draw(target);
  }
}, {rootMargin: '600px'});
figures.forEach((_, chart) => watcher.observe(chart));

matchMedia('(prefers-color-scheme: dark)').addEventListener(
    'change', () => document.querySelectorAll('.drawn').forEach(draw));

document.querySelector('#filter')?.addEventListener('input', ({target}) => {
  const words = target.value.toLowerCase().split(/\s+/);
  const cards = [...document.querySelectorAll('article')];
  for (const card of cards) {
    const name = card.querySelector('h3').textContent.toLowerCase();
    card.hidden = !words.every(word => name.includes(word));
  }
  document.querySelector('#no-match').hidden = cards.some(card => !card.hidden);
});
