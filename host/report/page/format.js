// Numbers as people read them.

/** @typedef {[number, string][]} Units */
/** @type {Units} */
const TIME_UNITS = [[1e9, ' s'], [1e6, ' ms'], [1e3, ' µs'], [1, ' ns']];
/** @type {Units} */
const COUNT_UNITS = [[1e12, ' T'], [1e9, ' G'], [1e6, ' M']];

/** @param {number} count */
export function formatCount(count) {
  return Math.round(count).toLocaleString('en-US');
}

/** @param {number} weight @param {boolean} isTime in nanoseconds */
export function formatWeight(weight, isTime) {
  const unit = (isTime ? TIME_UNITS : COUNT_UNITS).find(([size]) => weight >= size);
  if (!unit)
    return formatCount(weight);
  const value = weight / unit[0];
  return value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0) + unit[1];
}

/** @param {number} change @param {boolean} isTime */
export function formatChange(change, isTime) {
  return (change > 0 ? '+' : change < 0 ? '−' : '') + formatWeight(Math.abs(change), isTime);
}

/** @param {number} before @param {number} after */
export function formatGrowth(before, after) {
  if (!before || !after)
    return before ? 'gone' : after ? 'new' : '';
  return `${after < before ? '−' : '+'}${(100 * Math.abs(after / before - 1)).toFixed(1)}%`;
}

/** @param {number} part @param {number} whole */
export function formatPercent(part, whole) {
  return `${(whole ? 100 * part / whole : 0).toFixed(2)}%`;
}

/** Seconds, with the digits that tell times `step` apart. Both are in nanoseconds. */
export function formatMoment(/** @type {number} */ time, /** @type {number} */ step) {
  return `${(time / 1e9).toFixed(Math.max(0, Math.ceil(9 - Math.log10(step))))} s`;
}
