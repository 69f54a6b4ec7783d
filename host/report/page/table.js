// The table of functions.
import {functionColor} from './colors.js';
import {bindKeys, byId, clamp, colorDot, element} from './dom.js';
import {formatChange, formatCount, formatPercent, formatWeight} from './format.js';
import {RowList} from './rows.js';

/** @typedef {import('./weights.js').View} View */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} style its class
 * @property {(func: number) => any} value to sort by
 * @property {(func: number) => HTMLElement} cell
 */

const PAGE_ROWS = 10;

/** @param {number} weight @param {number} whole */
export function shareCell(weight, whole) {
  const cell = element('span.number.meter', formatPercent(weight, whole));
  cell.style.setProperty('--share', formatPercent(weight, whole));
  return cell;
}

/** @param {number} change @param {boolean} isTime */
export function changeCell(change, isTime) {
  const style = change > 0 ? 'grown' : change < 0 ? 'shrunk' : 'faint';
  return element(`span.number.${style}`, formatChange(change, isTime));
}

/** @param {import('./load.js').Func} func */
export function functionCell(func) {
  const cell = element('span.function', colorDot(functionColor(func)), func.name,
    func.isInlined ? element('small', ' inlined') : '');
  cell.title = `${func.name}\n${func.binary.path}`;
  return cell;
}

/** @param {View} view @returns {Column[]} */
function numberColumns({isComparison, isTime, sides: [before, after], shown}) {
  const column = (/** @type {string} */ title, /** @type {(func: number) => number} */ value,
    /** @type {(value: number) => HTMLElement} */ cell) =>
    ({title, style: 'number', value, cell: (/** @type {number} */ func) => cell(value(func))});
  const share = (/** @type {number} */ weight) => shareCell(weight, shown.whole);
  const change = (/** @type {number} */ weight) => changeCell(weight, isTime);
  const amount = (/** @type {number} */ weight) =>
    element('span.number', formatWeight(weight, isTime));
  return isComparison ? [
    column('Self ±', func => after.functionSelf[func] - before.functionSelf[func], change),
    column('Before', func => before.functionSelf[func], amount),
    column('After', func => after.functionSelf[func], amount),
    column('Total ±', func => after.functionTotal[func] - before.functionTotal[func], change),
  ] : [
    column('Self', func => shown.functionSelf[func], share),
    column('Total', func => shown.functionTotal[func], share),
    column(isTime ? 'Self time' : 'Self count', func => shown.functionSelf[func], amount),
    column('Samples', func => shown.functionSamples[func],
      count => element('span.number', formatCount(count))),
  ];
}

/** @param {View} view @returns {Column[]} */
function tableColumns(view) {
  const {functions} = view.profile;
  return [...numberColumns(view), {
    title: 'Function',
    style: 'function',
    value: func => functions[func].name,
    cell: func => functionCell(functions[func]),
  }, {
    title: 'Binary',
    style: 'binary',
    value: func => functions[func].binary.name,
    cell: func => element('span.binary', functions[func].binary.name),
  }];
}

export class FunctionTable {
  /** @param {(func: number) => void} onChoose */
  constructor(onChoose) {
    this.onChoose = onChoose;
    /** @type {Column[]} */
    this.columns = [];
    this.order = {column: 0, isDescending: true};
    this.chosen = -1;
    /** @type {RowList<number>} */
    this.rows = new RowList(byId('functions'), (func, index) => this.makeRow(func, index));
    const step = (/** @type {number} */ rows) => () => {
      const {items} = this.rows;
      if (items.length)
        onChoose(items[clamp(items.indexOf(this.chosen) + rows, 0, items.length - 1)]);
    };
    bindKeys(byId('table'), {
      ArrowUp: step(-1), ArrowDown: step(1), PageUp: step(-PAGE_ROWS), PageDown: step(PAGE_ROWS),
      Home: step(-Infinity), End: step(Infinity),
    });
  }

  /** @param {View} view @param {?boolean[]} matches */
  show(view, matches) {
    this.columns = tableColumns(view);
    byId('columns').replaceChildren(...this.columns.map((_, index) => this.makeHeader(index)));
    this.sort([...view.profile.functions.keys()].filter(func =>
      (!matches || matches[func]) && view.sides.some(side => side.functionTotal[func])));
  }

  /** @param {number[]} functions */
  sort(functions) {
    const {column, isDescending} = this.order;
    const {value} = this.columns[column];
    const sign = isDescending ? -1 : 1;
    this.rows.show(
      functions.sort((a, b) => value(a) < value(b) ? -sign : value(a) > value(b) ? sign : a - b));
    byId('table').setAttribute('aria-rowcount', functions.length + 1);
    for (const header of byId('columns').children)
      header.removeAttribute('aria-sort');
    byId('columns').children[column]
      .setAttribute('aria-sort', isDescending ? 'descending' : 'ascending');
  }

  /** @param {number} column */
  makeHeader(column) {
    const {title, style} = this.columns[column];
    const header = element(`span.${style}`, element('button', title));
    header.setAttribute('role', 'columnheader');
    header.onclick = () => {
      const isSame = this.order.column === column;
      this.order = {column, isDescending: isSame ? !this.order.isDescending : style === 'number'};
      this.rows.scroller.scrollTop = 0;
      this.sort(this.rows.items);
    };
    return header;
  }

  /** @param {number} func @param {number} index */
  makeRow(func, index) {
    const row = element('div.row', ...this.columns.map(column => column.cell(func)));
    row.id = `function-${func}`;
    row.setAttribute('role', 'row');
    row.setAttribute('aria-rowindex', String(index + 2));
    row.setAttribute('aria-selected', String(func === this.chosen));
    for (const cell of row.children)
      cell.setAttribute('role', 'gridcell');
    row.onclick = () => this.onChoose(func);
    return row;
  }

  /** @param {number} func */
  choose(func) {
    this.chosen = func;
    this.rows.reveal(func);
    byId('table').setAttribute('aria-activedescendant', `function-${func}`);
  }
}
