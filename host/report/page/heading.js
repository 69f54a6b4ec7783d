// What was recorded, where and how well; and the pickers of events and threads.
import {byId, definitionList, element} from './dom.js';
import {formatCount, formatGrowth, formatWeight} from './format.js';

/** @typedef {import('./load.js').Profile} Profile */
/** @typedef {import('./load.js').Side} Side */

const SUBTITLE_FACTS = ['Device', 'Host name', 'Android', 'Architecture', 'CPU', 'Kernel'];

/** @param {Side} side @returns {string[][]} */
function factPairs(side) {
  return side.facts.map(fact => {
    const [label, ...rest] = fact.split(': ');
    return [label, rest.join(': ')];
  });
}

/** @param {Side[]} sides */
function showQuality(sides) {
  /** @type {[string, string, (...values: number[]) => number][]} */
  const figures = [['symbolized_percent', 'named', Math.min],
    ['complete_stacks_percent', 'whole stacks', Math.min], ['lost_percent', 'lost', Math.max]];
  const parts = figures.filter(([key]) => sides.every(side => side.quality[key] !== null))
    .map(([key, label, worst]) => element('span',
      element('b', `${worst(...sides.map(side => side.quality[key])).toFixed(1)}%`), ` ${label}`));
  const isPartial = sides.some(side => side.partial);
  byId('quality').append(element('span.dot'),
    ...isPartial ? [element('span', element('b', 'Partial'))] : [], ...parts);
  byId('quality').classList.toggle('warning',
    isPartial || sides.some(side => side.remarks.length > 1));
}

/** @param {string[]} notes */
function showVerdicts(notes) {
  byId('verdicts').hidden = !notes.length;
  for (const note of notes) {
    const [verdict] = note.split(' ', 1);
    byId('verdicts').append(element('p', element(`b.${verdict}`, verdict),
      note.slice(verdict.length)));
  }
}

/** @param {Profile} profile */
export function showHeading({sides, notes}) {
  const facts = Object.fromEntries(factPairs(sides[0]));
  const isComparison = sides.length > 1;
  const title = isComparison ? sides.map(side => side.label).join('  →  ') :
    (facts.Command || facts.App || 'Profile').replace(/^.*? record .*?-- /, '');
  document.title = `${title} · devprof`;
  byId('title').textContent = byId('title').title = title;
  byId('subtitle').textContent =
    SUBTITLE_FACTS.map(label => facts[label]).filter(Boolean).join(' · ');
  showQuality(sides);
  showVerdicts(notes);
  const paragraphs = (/** @type {string[]} */ lines) => lines.map(line => element('p', line));
  sides.forEach((side, index) => {
    const prefix = isComparison ? ['Before: ', 'After: '][index] : '';
    byId('details').append(element('h2', `${prefix}Quality`), ...paragraphs(side.remarks),
      element('h2', `${prefix}Recording`), definitionList(factPairs(side)));
  });
}

/** @param {import('./weights.js').View} view */
export function showTotals({sides, shown, isComparison, isTime}) {
  const [first, last] = sides.map(side => element('b', formatWeight(side.whole, isTime)));
  byId('totals').replaceChildren(...isComparison ?
    [first, ' → ', last, ` (${formatGrowth(sides[0].whole, sides[1].whole)})`] :
    [element('b', formatCount(shown.samples)), ' samples · ', first, isTime ? '' : ' events']);
}

/** Each value is '', or a field of a thread and what it must be, as in 'pid=42'. */
export function fillThreadPicker(/** @type {Profile} */ {threads, sides}) {
  const picker = byId('thread');
  picker.append(new Option('All threads', ''));
  /** @type {[string, 'name'|'pid'|'index', (thread: import('./load.js').Thread) => string][]} */
  const groups = [['By name', 'name', ({name}) => name],
    ['Processes', 'pid', ({name, pid}) => `${name} (process ${pid})`],
    ['Threads', 'index', ({name, tid}) => `${name} (thread ${tid})`]];
  for (const [label, field, describe] of groups.slice(0, sides.length > 1 ? 1 : groups.length)) {
    const texts = new Map();
    threads.forEach((thread, index) => {
      const value = `${field}=${{...thread, index}[field]}`;
      if (!texts.has(value) || thread.pid === thread.tid)
        texts.set(value, describe(thread));
    });
    const group = picker.appendChild(document.createElement('optgroup'));
    group.label = label;
    const {compare} = new Intl.Collator(undefined, {numeric: true});
    for (const [value, text] of [...texts].sort((a, b) => compare(a[1], b[1])))
      group.append(new Option(text, value));
  }
}

/** @param {Profile} profile @param {string} value of the picker */
export function threadTest({threads}, value) {
  const passes = threads.map(({name, pid}, index) =>
    ['', `name=${name}`, `pid=${pid}`, `index=${index}`].includes(value));
  return (/** @type {number} */ thread) => passes[thread];
}
