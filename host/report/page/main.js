// Ties the parts of the page to the filters, the search and the chosen function.
import {legendEntries} from './colors.js';
import {bindKeys, byId, clamp, colorDot, followPointer, isDark} from './dom.js';
import {FlameGraph} from './flame.js';
import {formatCount, formatPercent} from './format.js';
import {fillThreadPicker, showHeading, showTotals, threadTest} from './heading.js';
import {loadProfile} from './load.js';
import {showNeighbours} from './neighbours.js';
import {FunctionTable} from './table.js';
import {Timeline} from './timeline.js';
import {View} from './weights.js';

/** @typedef {import('./load.js').Profile} Profile */

const SPLITTER_STEP = 40;

/** Plain text in any case, or a /regular expression/. Null if that is malformed. */
function searchPattern(/** @type {string} */ text) {
  const expression = /^\/(.+)\/(i?)$/.exec(text);
  try {
    return expression ? new RegExp(expression[1], expression[2]) :
      new RegExp(text.replace(/[^\w\s]/g, '\\$&'), 'i');
  } catch (error) {
    return null;
  }
}

function bindSplitter() {
  const lower = byId('lower');
  const resize = (/** @type {number} */ height) =>
    lower.style.setProperty('--lower', `${clamp(height, 0, innerHeight)}px`);
  byId('splitter').onpointerdown = (/** @type {PointerEvent} */ down) => {
    const height = lower.offsetHeight;
    down.preventDefault();
    followPointer(move => resize(height + down.clientY - move.clientY));
  };
  bindKeys(byId('splitter'), {
    ArrowUp: () => resize(lower.offsetHeight + SPLITTER_STEP),
    ArrowDown: () => resize(lower.offsetHeight - SPLITTER_STEP),
  });
}

class Page {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    /** @type {import('./weights.js').Filter} */
    this.filter = {event: 0, hasThread: () => true, range: null};
    /** @type {?boolean[]} */
    this.matches = null;
    this.chosen = -1;
    this.fillPickers();
    this.view = this.makeView();
    this.choose = this.choose.bind(this);
    this.flame = new FlameGraph(this.view, this.choose);
    this.table = new FunctionTable(this.choose);
    this.timeline = new Timeline(profile, range => this.narrow({range}), thread =>
      this.pickThreads(byId('thread').value === `index=${thread}` ? '' : `index=${thread}`));
    this.bindControls();
    this.showView();
    this.showLegend();
    this.choose(this.table.rows.items.length ? this.table.rows.items[0] : -1);
  }

  fillPickers() {
    const {events, sides, duration} = this.profile;
    byId('event').append(...events.map(({name}, index) => new Option(name, String(index))));
    fillThreadPicker(this.profile);
    byId('side').hidden = sides.length < 2;
    byId('side').value = sides.length - 1;
    byId('timeline').hidden = !duration;
  }

  bindControls() {
    const invert = (/** @type {boolean} */ isInverted) => this.flame.show(this.view, isInverted);
    byId('event').onchange = () => this.narrow({event: Number(byId('event').value)});
    byId('thread').onchange = () => this.pickThreads(byId('thread').value);
    byId('side').onchange = () => this.narrow({});
    byId('range').onclick = () => this.narrow({range: null});
    byId('search').oninput = () => this.search(byId('search').value);
    byId('top-down').onclick = () => invert(false);
    byId('inverted').onclick = () => invert(true);
    byId('theme').onclick = () => this.setTheme(!isDark());
    matchMedia('(prefers-color-scheme: dark)').onchange = event => this.setTheme(event.matches);
    bindKeys(document, {
      '/': () => byId('search').select(),
      '?': () => byId('help').click(),
      'd': () => byId('quality').click(),
      'i': () => invert(!this.flame.isInverted),
      't': () => byId('theme').click(),
      'Escape': () => this.undo(),
    });
    bindSplitter();
  }

  makeView() {
    return new View(this.profile, this.filter, Number(byId('side').value));
  }

  showView() {
    showTotals(this.view);
    this.timeline.show(this.filter);
    this.flame.show(this.view);
    this.showMatches();
    showNeighbours(this.view, this.chosen, this.choose);
  }

  showLegend() {
    byId('legend').replaceChildren(
      ...legendEntries(this.profile).flatMap(([label, color]) => [colorDot(color), label]));
  }

  showMatches() {
    const {matches, view} = this;
    this.flame.mark({matches});
    this.table.show(view, matches);
    const count = this.table.rows.items.length;
    byId('matches').textContent = !matches ? '' :
      `${formatCount(count)} ${count === 1 ? 'function' : 'functions'} · ` +
      formatPercent(view.shown.matching(matches), view.shown.whole);
  }

  /** @param {Partial<import('./weights.js').Filter>} change */
  narrow(change) {
    this.filter = {...this.filter, ...change};
    this.view = this.makeView();
    this.showView();
  }

  /** @param {string} value of the picker */
  pickThreads(value) {
    byId('thread').value = value;
    this.narrow({hasThread: threadTest(this.profile, value)});
  }

  /** @param {string} text */
  search(text) {
    const pattern = searchPattern(text.trim());
    byId('search').setAttribute('aria-invalid', !pattern);
    if (!pattern)
      return;
    this.matches = !text.trim() ? null : this.profile.functions.map(
      ({name, binary}) => pattern.test(name) || binary.name === text.trim());
    this.showMatches();
  }

  /** @param {number} func -1 for none */
  choose(func) {
    this.chosen = func;
    this.flame.mark({chosen: func});
    this.table.choose(func);
    showNeighbours(this.view, func, this.choose);
  }

  undo() {
    const isSearching = document.activeElement === byId('search');
    byId('search').blur();
    if (this.flame.isZoomed && !isSearching)
      this.flame.zoomOut();
    else if (byId('search').value || isSearching)
      this.search(byId('search').value = '');
    else if (this.filter.range)
      this.narrow({range: null});
    else
      this.pickThreads('');
  }

  /** @param {boolean} dark */
  setTheme(dark) {
    document.documentElement.classList.toggle('dark', dark);
    this.timeline.draw();
    this.showLegend();
    this.showMatches();
    showNeighbours(this.view, this.chosen, this.choose);
  }
}

async function start() {
  document.documentElement.classList.toggle('dark',
    matchMedia('(prefers-color-scheme: dark)').matches);
  const profile = await loadProfile();
  showHeading(profile);
  byId('quality').onclick = () => byId('details').showModal();
  byId('help').onclick = () => byId('keys').showModal();
  if (profile.events.length) {
    new Page(profile);
  } else {
    byId('subtitle').textContent = 'There are no samples to show.';
    document.querySelectorAll('nav, main').forEach(part => part.toggleAttribute('hidden'));
  }
  document.body.removeAttribute('aria-busy');
}

start().catch(error => {
  byId('title').textContent = 'This report cannot be shown';
  byId('subtitle').textContent = 'The file is cut short, or the browser is older than 2023.';
  throw error;
});
