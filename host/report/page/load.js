// Reads what page_data.c wrote.
import {byId} from './dom.js';

/**
 * @typedef {{path: string, name: string, kind: 'user'|'kernel'|'jit'}} Binary
 * @typedef {{name: string, binary: Binary, isNamed: boolean, isInlined: boolean}} Func
 * @typedef {{name: string, pid: number, tid: number}} Thread
 * @typedef {{label: string, scale: number, facts: string[], remarks: string[], partial: boolean,
 *            quality: any}} Side
 *
 * @typedef {object} Track A run of the sample columns, in order of time.
 * @property {number} side
 * @property {number} event
 * @property {number} thread
 * @property {number} start
 * @property {number} length
 *
 * @typedef {object} Stacks Depth first from 0, the empty stack, so that all that a stack calls lies
 *   between it and its end.
 * @property {Uint32Array} caller
 * @property {Int32Array} func -1 for the empty stack
 * @property {Uint32Array} end
 *
 * @typedef {object} Profile
 * @property {Side[]} sides one, or the two of a comparison
 * @property {string[]} notes
 * @property {{name: string, isTime: boolean}[]} events
 * @property {Thread[]} threads
 * @property {Func[]} functions
 * @property {Track[]} tracks
 * @property {Stacks} stacks
 * @property {{stack: Float64Array, time: Float64Array, count: Float64Array,
 *             weight: Float64Array}} samples
 * @property {number} duration in nanoseconds; zero without times
 */

const VARINT_MORE = 128;

/** @param {string} id */
function inflate(id) {
  const text = atob(byId(id).textContent);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++)
    packed[i] = text.charCodeAt(i);
  // @ts-ignore: newer than the checker's list of what browsers have
  return new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream('deflate')));
}

/** Gives a function that reads the next column. */
function columnReader(/** @type {Uint8Array} */ bytes) {
  let position = 0;
  return (/** @type {number} */ length) => {
    const column = new Float64Array(length);
    let at = position;
    for (let i = 0; i < length; i++) {
      let value = 0;
      let factor = 1;
      for (; bytes[at] >= VARINT_MORE; factor *= VARINT_MORE)
        value += (bytes[at++] - VARINT_MORE) * factor;
      column[i] = value + bytes[at++] * factor;
    }
    position = at;
    return column;
  };
}

/** @param {(length: number) => Float64Array} read @param {number} count @returns {Stacks} */
function readStacks(read, count) {
  const stepsUp = read(count - 1);
  const func = new Int32Array(count).fill(-1);
  func.set(read(count - 1), 1);
  const caller = new Uint32Array(count);
  const end = new Uint32Array(count).fill(count);
  for (let stack = 1; stack < count; stack++) {
    let open = stack - 1;
    for (let steps = stepsUp[stack - 1]; steps > 0; steps--, open = caller[open])
      end[open] = stack;
    caller[stack] = open;
  }
  return {caller, func, end};
}

/** @returns {Promise<Profile>} */
export async function loadProfile() {
  const [description, columns] =
    await Promise.all([inflate('description').json(), inflate('numbers').arrayBuffer()]);
  const read = columnReader(new Uint8Array(columns));
  const stacks = readStacks(read, description.stackCount);
  let total = 0;
  for (const track of description.tracks) {
    track.start = total;
    total += track.length;
  }
  const samples = {stack: read(total), time: read(total), count: read(total), weight: read(total)};
  let duration = 0;
  for (const {start, length} of description.tracks) {
    let time = 0;
    for (let i = start; i < start + length; i++)
      samples.time[i] = time += samples.time[i] * description.tickNs;
    duration = Math.max(duration, time + description.tickNs);
  }
  const functions = description.functions.map(
    (/** @type {any[]} */ [name, binary, isNamed, isInlined]) =>
      ({name, binary: description.binaries[binary], isNamed, isInlined}));
  return {...description, functions, stacks, samples, duration};
}
