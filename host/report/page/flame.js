// The flame graph: zooming, the cursor and the tooltip.
import {bindKeys, byId, clamp, definitionList, element, oncePerFrame} from './dom.js';
import {FRAME_HEIGHT, FlamePainter, frameName, visibleFrames} from './flame_painter.js';
import {formatChange, formatGrowth, formatPercent, formatWeight} from './format.js';
import {rootFrame, selfWeight} from './tree.js';

/** @typedef {import('./tree.js').Frame} Frame */

const ZOOM_MILLISECONDS = 200;
const WHEEL_ZOOM_RATE = 0.004;
const MOST_ZOOM = 1e7;
const TOOLTIP_OFFSET = 14;
const ROWS_ABOVE_ZOOM = 2;

/** @param {Frame} frame @returns {string[][]} */
function frameFigures(frame) {
  const {isComparison, isTime, sides, shown} = frame.view;
  if (isComparison) {
    const [before, after] = sides.map(side => frame.weightIn(side));
    return [['Before', formatWeight(before, isTime)], ['After', formatWeight(after, isTime)],
      ['Change', `${formatChange(after - before, isTime)} (${formatGrowth(before, after)})`]];
  }
  const describe = (/** @type {number} */ weight) =>
    `${formatPercent(weight, shown.whole)} (${formatWeight(weight, isTime)})`;
  const self = selfWeight(frame);
  return [['Total', describe(frame.weight)], ...self === null ? [] : [['Self', describe(self)]]];
}

/** @param {?Frame} frame @param {MouseEvent} event */
function showTooltip(frame, event) {
  const tooltip = byId('tooltip');
  tooltip.hidden = !frame;
  if (!frame)
    return;
  const func = frame.view.profile.functions[frame.func];
  const home = func ? `${func.isInlined ? 'inlined in ' : ''}${func.binary.path}` : '';
  tooltip.replaceChildren(element('b', frameName(frame)), element('small', home),
    definitionList(frameFigures(frame)));
  tooltip.style.left = 0;
  const {offsetWidth: width, offsetHeight: height} = tooltip;
  const below = event.clientY + TOOLTIP_OFFSET;
  tooltip.style.left = `${Math.min(event.clientX + TOOLTIP_OFFSET, innerWidth - width - 4)}px`;
  tooltip.style.top =
    `${below + height < innerHeight ? below : below - height - 2 * TOOLTIP_OFFSET}px`;
}

export class FlameGraph {
  /** @param {import('./weights.js').View} view @param {(func: number) => void} onChoose */
  constructor(view, onChoose) {
    this.onChoose = onChoose;
    this.scroller = byId('flame');
    this.canvas = this.scroller.querySelector('canvas');
    this.isInverted = false;
    this.zoomed = rootFrame(view, false);
    /** @type {import('./flame_painter.js').Scene} */
    this.scene = {root: this.zoomed, span: [0, 1], cursor: null, chosen: -1, matches: null};
    /** @type {Frame[]} */
    this.frames = [];
    this.animation = 0;
    this.redraw = oncePerFrame(() => this.draw());
    this.bindPointer();
    this.bindKeyboard();
    this.scroller.addEventListener('scroll', this.redraw);
    new ResizeObserver(this.redraw).observe(this.scroller);
    byId('unzoom').onclick = () => this.zoomOut();
  }

  bindPointer() {
    this.canvas.onpointermove = (/** @type {PointerEvent} */ event) => {
      const frame = this.frameAt(event);
      this.canvas.style.cursor = frame ? 'pointer' : '';
      showTooltip(frame, event);
    };
    this.canvas.onpointerleave = (/** @type {PointerEvent} */ event) => showTooltip(null, event);
    this.canvas.onclick = (/** @type {MouseEvent} */ event) => {
      const frame = this.frameAt(event);
      showTooltip(null, event);
      if (frame) {
        this.moveCursor(frame);
        this.zoomTo(frame);
      }
    };
    this.canvas.addEventListener('wheel', (/** @type {WheelEvent} */ event) => this.wheel(event),
      {passive: false});
  }

  bindKeyboard() {
    const move = (/** @type {(frame: Frame) => ?Frame|undefined} */ next) => () =>
      this.moveCursor(this.scene.cursor ? next(this.scene.cursor) : this.zoomed);
    const sideways = (/** @type {number} */ step) => move(frame => {
      const row = this.frames.filter(other => other.depth === frame.depth);
      const siblings = frame.parent ? frame.parent.children : [];
      return (row.includes(frame) && row[row.indexOf(frame) + step]) ||
        siblings[siblings.indexOf(frame) + step];
    });
    bindKeys(this.scroller, {
      ArrowUp: move(frame => frame.parent),
      ArrowDown: move(frame => frame.children[0]),
      ArrowLeft: sideways(-1),
      ArrowRight: sideways(1),
      Enter: () => this.zoomTo(this.scene.cursor || this.zoomed),
    });
  }

  /** Keeps the zoom and the cursor on the same functions. */
  show(/** @type {import('./weights.js').View} */ view, isInverted = this.isInverted) {
    const root = rootFrame(view, isInverted);
    const isSameWay = isInverted === this.isInverted;
    const {cursor} = this.scene;
    this.isInverted = isInverted;
    byId('tooltip').hidden = true;
    this.scene.root = root;
    this.zoomed = root.follow(isSameWay ? this.zoomed.path : []);
    this.scene.cursor = cursor && isSameWay ? root.follow(cursor.path) : null;
    if (!isSameWay)
      this.scroller.scrollTop = 0;
    cancelAnimationFrame(this.animation);
    this.setSpan([this.zoomed.start, this.zoomed.start + this.zoomed.weight]);
    this.describe();
  }

  /** @param {{chosen?: number, matches?: ?boolean[]}} marks */
  mark(marks) {
    Object.assign(this.scene, marks);
    const {cursor, chosen} = this.scene;
    if (cursor && cursor.parent && cursor.func !== chosen)
      this.scene.cursor = null;
    this.describe();
    this.redraw();
  }

  describe() {
    const {cursor} = this.scene;
    byId('flame-status').textContent = !cursor ? '' :
      [frameName(cursor), ...frameFigures(cursor).map(pair => pair.join(' '))].join('  ·  ');
    byId('unzoom').hidden = !this.isZoomed;
    byId('unzoom').textContent = this.zoomed.parent ? frameName(this.zoomed) : 'Zoomed';
    byId('top-down').setAttribute('aria-pressed', !this.isInverted);
    byId('inverted').setAttribute('aria-pressed', this.isInverted);
  }

  get isZoomed() {
    const {span, root} = this.scene;
    return Boolean(this.zoomed.parent) || span[1] - span[0] < root.weight;
  }

  /** @param {number[]} span */
  setSpan(span) {
    this.scene.span = span;
    this.redraw();
  }

  draw() {
    const [width, height] = [this.canvas.clientWidth, this.scroller.clientHeight];
    this.frames = visibleFrames(this.scene, width);
    const rows = this.frames[this.frames.length - 1].depth + 1;
    byId('flame-extent').style.height = `${Math.max(rows * FRAME_HEIGHT, height)}px`;
    this.canvas.style.height = `${height}px`;
    new FlamePainter(this.canvas, this.scene, {width, height, top: this.scroller.scrollTop})
      .paint(this.frames);
  }

  /** @param {MouseEvent} event */
  weightAt(event) {
    const [left, right] = this.scene.span;
    return left + (right - left) * event.offsetX / this.canvas.clientWidth;
  }

  /** @param {MouseEvent} event */
  frameAt(event) {
    const depth = Math.floor((event.offsetY + this.scroller.scrollTop) / FRAME_HEIGHT);
    const at = this.weightAt(event);
    return this.frames.find(frame =>
      frame.depth === depth && at >= frame.start && at < frame.start + frame.weight) || null;
  }

  /** @param {?Frame|undefined} frame */
  moveCursor(frame) {
    if (!frame)
      return;
    this.scene.cursor = frame;
    if (!this.frames.includes(frame))
      this.zoomTo(frame);
    const top = frame.depth * FRAME_HEIGHT;
    this.scroller.scrollTop =
      clamp(this.scroller.scrollTop, top + FRAME_HEIGHT - this.scroller.clientHeight, top);
    this.onChoose(frame.func);
  }

  zoomOut() {
    this.zoomTo(this.scene.root);
  }

  /** Also scrolls a frame in the lower half up, to show what lies below it. */
  zoomTo(/** @type {Frame} */ frame) {
    const {scrollTop, clientHeight} = this.scroller;
    const offset = frame.depth * FRAME_HEIGHT - scrollTop;
    const top = offset >= 0 && offset < clientHeight / 2 ? scrollTop :
      (frame.depth - ROWS_ABOVE_ZOOM) * FRAME_HEIGHT;
    const from = [...this.scene.span, scrollTop];
    const to = [frame.start, frame.start + frame.weight, Math.max(top, 0)];
    const isInstant = matchMedia('(prefers-reduced-motion)').matches;
    const started = performance.now();
    const step = () => {
      const time = isInstant ? 1 : Math.min(1, (performance.now() - started) / ZOOM_MILLISECONDS);
      const now = to.map((end, i) => end + (from[i] - end) * (1 - time) ** 3);
      this.scene.span = now.slice(0, 2);
      this.draw();
      this.scroller.scrollTop = now[2];
      if (time < 1)
        this.animation = requestAnimationFrame(step);
      else
        this.describe();
    };
    cancelAnimationFrame(this.animation);
    this.zoomed = frame;
    this.describe();
    step();
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    const isZoom = event.ctrlKey || event.metaKey;
    if (!isZoom && Math.abs(event.deltaX) <= Math.abs(event.deltaY))
      return;
    event.preventDefault();
    const {span: [left, right], root} = this.scene;
    const factor = isZoom ? Math.exp(event.deltaY * WHEEL_ZOOM_RATE) : 1;
    const size = clamp((right - left) * factor, root.weight / MOST_ZOOM, root.weight);
    const pointer = event.offsetX - (isZoom ? 0 : event.deltaX);
    const start =
      clamp(this.weightAt(event) - size * pointer / this.canvas.clientWidth, 0, root.weight - size);
    this.zoomed = root;
    this.setSpan([start, start + size]);
    this.describe();
  }
}
