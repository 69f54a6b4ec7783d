// The callers and callees of the chosen function.
import {byId, element} from './dom.js';
import {formatWeight} from './format.js';
import {changeCell, functionCell, shareCell} from './table.js';

/** @typedef {import('./weights.js').View} View */

const MOST_NEIGHBOURS = 100;

/**
 * @param {View} view @param {Float64Array[]} sums by side and function
 * @param {number} whole @param {(func: number) => void} onChoose
 */
function neighbourRows({profile, isComparison, isTime}, sums, whole, onChoose) {
  const [first, last] = [sums[0], sums[sums.length - 1]];
  const functions = [...first.keys()].filter(func => first[func] || last[func])
    .sort((a, b) => last[b] + first[b] - last[a] - first[a]);
  const rows = functions.slice(0, MOST_NEIGHBOURS).map(func => {
    const row = element('button.row',
      isComparison ? changeCell(last[func] - first[func], isTime) : shareCell(last[func], whole),
      element('span.number', formatWeight(last[func], isTime)),
      functionCell(profile.functions[func]));
    row.onclick = () => {
      onChoose(func);
      (byId('neighbours').querySelector('button') || byId('table')).focus({preventScroll: true});
    };
    return row;
  });
  const hidden = functions.length - rows.length;
  if (hidden || !rows.length)
    rows.push(element('p.empty', hidden ? `and ${hidden} lighter ones` : 'None in these samples'));
  return rows;
}

/** Shares are of the function's total. */
export function showNeighbours(/** @type {View} */ view, /** @type {number} */ chosen,
  /** @type {(func: number) => void} */ onChoose) {
  const func = view.profile.functions[chosen];
  byId('neighbours').hidden = !func;
  if (!func) {
    byId('chosen').replaceChildren(element('small', 'Choose a function to see its callers'));
    return;
  }
  const whole = view.shown.functionTotal[chosen];
  byId('chosen').replaceChildren(element('code', func.name), element('small', func.binary.name));
  byId('callers').replaceChildren(
    ...neighbourRows(view, view.sides.map(side => side.callersOf(chosen)), whole, onChoose));
  byId('callees').replaceChildren(
    ...neighbourRows(view, view.sides.map(side => side.calleesOf(chosen)), whole, onChoose));
  byId('neighbours').scrollTop = 0;
}
