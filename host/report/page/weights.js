// Sums of the samples that the filters let through.

/** @typedef {import('./load.js').Profile} Profile */
/** @typedef {import('./load.js').Track} Track */
/**
 * @typedef {object} Filter
 * @property {number} event
 * @property {(thread: number) => boolean} hasThread
 * @property {?number[]} range from and until, in nanoseconds
 */

/** One side's weights by stack and by function. */
export class Weights {
  /** @param {Profile} profile @param {number} side @param {Filter} filter */
  constructor(profile, side, filter) {
    this.stacks = profile.stacks;
    const {caller, func} = this.stacks;
    const functionCount = this.functionCount = profile.functions.length;
    const self = this.self = new Float64Array(caller.length);
    this.functionSelf = new Float64Array(functionCount);
    this.functionSamples = new Float64Array(functionCount);
    this.samples = 0;
    for (const track of profile.tracks) {
      if (track.side === side && track.event === filter.event && filter.hasThread(track.thread))
        this.addTrack(profile, track, filter.range || [0, Infinity]);
    }
    const total = this.total = self.slice();
    for (let stack = caller.length - 1; stack > 0; stack--)
      total[caller[stack]] += total[stack];
    this.whole = total[0];
    this.functionTotal = this.sumOnce(stack => func[stack]);
  }

  /** @param {Profile} profile @param {Track} track @param {number[]} range */
  addTrack(profile, track, [from, until]) {
    const {stack, time, count, weight} = profile.samples;
    const {scale} = profile.sides[track.side];
    for (let i = track.start; i < track.start + track.length && time[i] < until; i++) {
      if (time[i] < from)
        continue;
      this.samples += count[i];
      this.self[stack[i]] += weight[i] * scale;
      if (stack[i]) {
        this.functionSelf[this.stacks.func[stack[i]]] += weight[i] * scale;
        this.functionSamples[this.stacks.func[stack[i]]] += count[i];
      }
    }
  }

  /**
   * Sums totals by function, where a sample counts once however often its stack gives a function.
   * @param {(stack: number) => number} functionOf -1 for none
   */
  sumOnce(functionOf) {
    const {total, stacks: {end}} = this;
    const sums = new Float64Array(this.functionCount);
    const countedUntil = new Uint32Array(this.functionCount);
    for (let stack = 1; stack < end.length; stack = total[stack] ? stack + 1 : end[stack]) {
      const key = functionOf(stack);
      if (key >= 0 && stack >= countedUntil[key]) {
        sums[key] += total[stack];
        countedUntil[key] = end[stack];
      }
    }
    return sums;
  }

  /** @param {number} chosen */
  callersOf(chosen) {
    const {caller, func} = this.stacks;
    return this.sumOnce(stack => func[stack] === chosen ? func[caller[stack]] : -1);
  }

  /** @param {number} chosen */
  calleesOf(chosen) {
    const {caller, func} = this.stacks;
    return this.sumOnce(stack => func[caller[stack]] === chosen ? func[stack] : -1);
  }

  /** The weight of the samples that have a match anywhere in their stack. */
  matching(/** @type {boolean[]} */ matches) {
    return this.sumOnce(stack => matches[this.stacks.func[stack]] ? 0 : -1)[0];
  }
}

/** What the parts of the page show. */
export class View {
  /** @param {Profile} profile @param {Filter} filter @param {number} side that sets the widths */
  constructor(profile, filter, side) {
    this.profile = profile;
    this.sides = profile.sides.map((_, index) => new Weights(profile, index, filter));
    this.shown = this.sides[side];
    this.isComparison = this.sides.length > 1;
    this.isTime = profile.events[filter.event].isTime;
  }
}
