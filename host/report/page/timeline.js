// Activity over time, for all threads together and for each, and the choice of a time range.
import {bindKeys, byId, clamp, element, followPointer, oncePerFrame} from './dom.js';
import {prepareCanvas, themeValue} from './dom.js';
import {formatMoment, formatPercent} from './format.js';
import {RowList} from './rows.js';

/** @typedef {import('./load.js').Profile} Profile */
/** @typedef {import('./load.js').Track} Track */
/** @typedef {{all: Float64Array, kernel: Float64Array}} Bins */

const AXIS_HEIGHT = 16;
const LEAST_LABEL_GAP = 90;
const LEAST_BIN_WIDTH = 3;
const LEAST_BINS = 12;
/** With fewer, the chart would show when the timer fired and not when the program ran. */
const SAMPLES_PER_BIN = 8;
const LEAST_DRAG = 3;
const KEY_STEPS = 20;

/** @param {Profile} profile @param {Track[]} tracks @param {number} count @returns {Bins} */
function binSamples({samples: {stack, time, weight}, stacks, functions, duration}, tracks, count) {
  const bins = {all: new Float64Array(count), kernel: new Float64Array(count)};
  for (const {start, length} of tracks) {
    for (let i = start; i < start + length; i++) {
      const bin = Math.floor(time[i] / duration * count);
      bins.all[bin] += weight[i];
      if (stack[i] && functions[stacks.func[stack[i]]].binary.kind === 'kernel')
        bins.kernel[bin] += weight[i];
    }
  }
  return bins;
}

/**
 * @param {CanvasRenderingContext2D} context @param {Bins} bins
 * @param {{width: number, bottom: number, height: number, peak: number}} area
 */
function paintBins(context, bins, {width, bottom, height, peak}) {
  const edge = (/** @type {number} */ bin) => Math.round(bin * width / bins.all.length);
  const paint = (/** @type {Float64Array} */ weights, /** @type {string} */ color) => {
    context.fillStyle = themeValue(color);
    weights.forEach((weight, bin) => {
      const bar = weight && Math.max(1, height * weight / peak);
      context.fillRect(edge(bin), bottom - bar, edge(bin + 1) - edge(bin), bar);
    });
  };
  paint(bins.all, '--user');
  paint(bins.kernel, '--kernel');
}

/** @param {CanvasRenderingContext2D} context @param {number} width @param {number} duration */
function paintAxis(context, width, duration) {
  const least = duration * LEAST_LABEL_GAP / width;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find(factor => factor * power >= least) || 10);
  context.font = `10.5px ${getComputedStyle(document.body).fontFamily}`;
  for (let time = 0; time < duration; time += step) {
    const x = Math.round(time / duration * width);
    context.fillStyle = themeValue('--line');
    context.fillRect(x - 1, 0, 1, context.canvas.height);
    context.fillStyle = themeValue('--faint');
    context.fillText(formatMoment(time, step), x + 4, AXIS_HEIGHT - 4, width - x - 4);
  }
}

export class Timeline {
  /**
   * @param {Profile} profile
   * @param {(range: ?number[]) => void} onRange @param {(thread: number) => void} onThread
   */
  constructor(profile, onRange, onThread) {
    this.profile = profile;
    this.onRange = onRange;
    this.onThread = onThread;
    this.overview = byId('overview');
    /** @type {import('./weights.js').Filter} */
    this.filter = {event: -1, hasThread: () => true, range: null};
    /** @type {Map<Track, number>} */
    this.weights = new Map();
    this.whole = this.peak = this.binCount = 0;
    this.isDragging = false;
    /** @type {RowList<Track>} */
    this.rows = new RowList(byId('tracks'), track => this.makeRow(track));
    new ResizeObserver(oncePerFrame(() => this.draw())).observe(this.overview);
    byId('timeline').onpointerdown = (/** @type {PointerEvent} */ event) => this.drag(event);
    bindKeys(this.overview, {
      ArrowLeft: event => this.nudge(-1, event.shiftKey),
      ArrowRight: event => this.nudge(1, event.shiftKey),
    });
  }

  /** @param {import('./weights.js').Filter} filter */
  show(filter) {
    const isSame = filter.event === this.filter.event && filter.hasThread === this.filter.hasThread;
    this.filter = filter;
    this.shade(filter.range);
    if (!isSame)
      this.draw();
    else if (!this.isDragging)
      this.rankTracks(this.rows.items);
  }

  draw() {
    const {profile, overview: {clientWidth: width, clientHeight: height}} = this;
    if (!width)
      return;
    const tracks = profile.tracks.filter(track => track.event === this.filter.event);
    const samples = tracks.reduce((sum, track) => sum + track.length, 0);
    this.binCount =
      Math.floor(clamp(samples / SAMPLES_PER_BIN, LEAST_BINS, width / LEAST_BIN_WIDTH));
    this.peak = tracks.reduce(
      (peak, track) => Math.max(peak, ...binSamples(profile, [track], this.binCount).all), 0);
    const bins = binSamples(profile, tracks, this.binCount);
    const context = prepareCanvas(this.overview, width, height);
    paintAxis(context, width, profile.duration);
    paintBins(context, bins,
      {width, bottom: height, height: height - AXIS_HEIGHT - 2, peak: Math.max(...bins.all)});
    byId('shade').style.width = `${width}px`;
    this.rankTracks(tracks);
  }

  /** Shows the threads by their weight within the range. */
  rankTracks(/** @type {Track[]} */ tracks) {
    const {time, weight} = this.profile.samples;
    const [from, until] = this.filter.range || [0, Infinity];
    this.whole = 0;
    for (const track of tracks) {
      let sum = 0;
      for (let i = track.start; i < track.start + track.length; i++)
        sum += time[i] >= from && time[i] < until ? weight[i] : 0;
      this.weights.set(track, sum);
      this.whole += sum;
    }
    this.rows.show(tracks.sort((a, b) => this.weightOf(b) - this.weightOf(a)));
  }

  /** @param {Track} track */
  weightOf(track) {
    return this.weights.get(track) || 0;
  }

  /** @param {Track} track */
  makeRow(track) {
    const {name, pid, tid} = this.profile.threads[track.thread];
    const isShown = this.filter.hasThread(track.thread);
    const button = element('button.name', element('span', name), element('small', String(tid)),
      element('small', formatPercent(this.weightOf(track), this.whole)));
    button.title = `${name}: thread ${tid} of process ${pid}`;
    button.tabIndex = -1; // The picker of threads does the same, with far fewer stops.
    button.setAttribute('aria-pressed', String(
      isShown && this.rows.items.some(other => !this.filter.hasThread(other.thread))));
    button.onclick = () => this.onThread(track.thread);
    const canvas = document.createElement('canvas');
    const [width, height] = [this.overview.clientWidth, this.rows.rowHeight - 1];
    paintBins(prepareCanvas(canvas, width, height),
      binSamples(this.profile, [track], this.binCount),
      {width, bottom: height, height: height - 3, peak: this.peak});
    return element(isShown ? 'div.track' : 'div.track.excluded', button, canvas);
  }

  /** @param {?number[]} range */
  shade(range) {
    const {duration} = this.profile;
    byId('shade').hidden = byId('range').hidden = !range;
    if (!range)
      return;
    const [from, until] = range;
    byId('before-range').style.width = `${100 * from / duration}%`;
    byId('after-range').style.width = `${100 * (1 - until / duration)}%`;
    byId('range').textContent =
      range.map(time => formatMoment(time, (until - from) / 100)).join(' – ');
  }

  /** @param {PointerEvent} down */
  drag(down) {
    if (down.button || !(down.target instanceof HTMLCanvasElement))
      return;
    const {left, width} = this.overview.getBoundingClientRect();
    const timeAt = (/** @type {number} */ x) =>
      clamp((x - left) / width, 0, 1) * this.profile.duration;
    /** @type {?number[]} */
    let range = null;
    const announce = oncePerFrame(() => this.onRange(range));
    this.isDragging = true;
    followPointer(move => {
      const ends = [down.clientX, move.clientX].map(timeAt).sort((a, b) => a - b);
      const isWide = Math.abs(move.clientX - down.clientX) >= LEAST_DRAG && ends[0] < ends[1];
      range = isWide ? ends : null;
      announce();
    }, () => {
      this.isDragging = false;
      announce();
    });
  }

  /** @param {number} direction @param {boolean} resizes */
  nudge(direction, resizes) {
    const {duration} = this.profile;
    const step = duration / KEY_STEPS;
    const [from, until] = this.filter.range || [0, 0];
    const shift = clamp(direction * step, -from, duration - until);
    if (!this.filter.range)
      this.onRange([0, step]);
    else if (resizes)
      this.onRange([from, clamp(until + direction * step, from + step / 2, duration)]);
    else
      this.onRange([from + shift, until + shift]);
  }
}
