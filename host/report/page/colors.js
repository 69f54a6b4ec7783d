// What a frame's colour says: whose code it is, or in a comparison how it changed.
import {isDark} from './dom.js';

/** @typedef {import('./load.js').Func} Func */

/** The first hue of each kind of code, and how far its binaries spread from there. */
const HUES = {user: [12, 30], kernel: [200, 16], jit: [125, 30]};
const [GROWN_HUE, SHRUNK_HUE, MATCH_HUE, GRAY_HUE] = [4, 214, 285, 215];

/** The dark theme tones each colour down, but keeps it light enough for dark text. */
function shade(/** @type {number} */ hue, /** @type {number} */ saturation,
  /** @type {number} */ lightness) {
  return isDark() ? `hsl(${hue} ${saturation * 0.7}% ${lightness * 0.4 + 31}%)`
    : `hsl(${hue} ${saturation}% ${lightness}%)`;
}

/** From 0 to 1, and the same on every page. */
function fractionOf(/** @type {string} */ text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++)
    hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1) >>> 3;
  return hash % 1000 / 1000;
}

/** @param {Func} func */
export function functionColor({name, binary, isNamed, isInlined}) {
  const [first, spread] = HUES[binary.kind];
  const variation = fractionOf(name);
  const hue = first + spread * (0.65 * fractionOf(binary.name) + 0.35 * variation);
  return shade(hue, isNamed ? 90 : 20, (isInlined || !isNamed ? 82 : 73) + 7 * variation);
}

/** @param {number} before @param {number} after */
export function changeColor(before, after) {
  const strength = Math.min(1, 1.6 * Math.abs(after - before) / Math.max(before, after, 1));
  return shade(after > before ? GROWN_HUE : SHRUNK_HUE, 90 * Math.sqrt(strength),
    89 - 19 * strength);
}

export function matchColor() {
  return shade(MATCH_HUE, 85, 76);
}

export function rootColor() {
  return shade(GRAY_HUE, 18, 90);
}

/** @param {import('./load.js').Profile} profile @returns {string[][]} labels and colours */
export function legendEntries({sides, functions}) {
  if (sides.length > 1) {
    return [['grew', changeColor(1, 2)], ['same', changeColor(1, 1)],
      ['shrank', changeColor(2, 1)]];
  }
  const entries = new Map();
  for (const func of functions) {
    const label = func.isNamed ? func.binary.kind : 'no name';
    if (!entries.has(label))
      entries.set(label, functionColor({...func, isInlined: false}));
  }
  return ['user', 'jit', 'kernel', 'no name'].filter(label => entries.has(label))
    .map(label => [label, entries.get(label)]);
}
