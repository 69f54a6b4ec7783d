// Draws the part of a flame graph that is in sight.
import {changeColor, functionColor, matchColor, rootColor} from './colors.js';
import {clamp, prepareCanvas, themeValue} from './dom.js';

/** @typedef {import('./tree.js').Frame} Frame */

export const FRAME_HEIGHT = 20;
const LEAST_FRAME_WIDTH = 0.7;
const LEAST_LABEL_LENGTH = 3;
const LABEL_INSET = 4;
const CORNER_RADIUS = 2;
const FADED = 0.3;
/** A namespace, package or class; but not what precedes a compiler's suffix or a library's. */
const QUALIFIER = /^(\(\*\w+\)|[\w$-]+)(::|\/|\.(?!cold|constprop|isra|part|func|abi|so\b|\d))/;

/**
 * @typedef {object} Scene
 * @property {Frame} root
 * @property {number[]} span the weights at the left and right edges
 * @property {?Frame} cursor
 * @property {number} chosen a function to outline wherever it appears, or -1
 * @property {?boolean[]} matches by function
 */

/** @param {Frame} frame */
export function frameName(frame) {
  return frame.parent ? frame.view.profile.functions[frame.func].name : 'all';
}

/** Drops the start of a qualified name first, since its neighbours tend to share that. */
function shortName(/** @type {string} */ name, /** @type {number} */ length) {
  let rest = name;
  for (let part; rest.length > length && (part = QUALIFIER.exec(rest));)
    rest = rest.slice(part[0].length);
  return rest.length > length ? `${rest.slice(0, length - 1)}…` : rest;
}

/** @param {Frame} frame */
function frameColor(frame) {
  const {isComparison, sides, profile} = frame.view;
  if (isComparison)
    return changeColor(frame.weightIn(sides[0]), frame.weightIn(sides[1]));
  return frame.parent ? functionColor(profile.functions[frame.func]) : rootColor();
}

/** @param {number[]} span @param {number} width */
function leastWeight(span, width) {
  return LEAST_FRAME_WIDTH * (span[1] - span[0]) / width;
}

/** The frames that are wide enough to see, row by row. */
export function visibleFrames(/** @type {Scene} */ {root, span}, /** @type {number} */ width) {
  const least = leastWeight(span, width);
  const frames = [root];
  for (const frame of frames) {
    for (const child of frame.children) {
      if (child.weight < least || child.start >= span[1])
        break;
      if (child.start + child.weight > span[0])
        frames.push(child);
    }
  }
  return frames;
}

export class FlamePainter {
  /**
   * @param {HTMLCanvasElement} canvas @param {Scene} scene
   * @param {{width: number, height: number, top: number}} sight in pixels
   */
  constructor(canvas, scene, sight) {
    this.scene = scene;
    this.sight = sight;
    this.context = prepareCanvas(canvas, sight.width, sight.height);
    this.context.font = `11.5px ${themeValue('--mono')}`;
    this.context.textBaseline = 'middle';
    this.characterWidth = this.context.measureText('m').width;
    this.textColor = themeValue('--text');
    this.sliverColor = themeValue('--line');
    this.labelColor = themeValue('--frame-text');
  }

  /** @param {Frame[]} frames */
  paint(frames) {
    if (!this.scene.root.weight) {
      this.context.fillStyle = this.textColor;
      this.context.fillText('No samples pass these filters.', 0, FRAME_HEIGHT);
      return;
    }
    for (const frame of frames) {
      const y = frame.depth * FRAME_HEIGHT - this.sight.top;
      if (y > -2 * FRAME_HEIGHT && y < this.sight.height) {
        this.paintFrame(frame, y);
        this.paintSlivers(frame.children, y + FRAME_HEIGHT);
      }
    }
  }

  /** @param {number} weight */
  xOf(weight) {
    const {sight: {width}, scene: {span}} = this;
    return clamp(width * (weight - span[0]) / (span[1] - span[0]), 0, width);
  }

  /** Children too thin to draw share one gray box, since a gap would read as time in the parent. */
  paintSlivers(/** @type {Frame[]} */ children, /** @type {number} */ y) {
    const least = leastWeight(this.scene.span, this.sight.width);
    const [first, last] = [children.find(child => child.weight < least), children.slice(-1)[0]];
    if (!first)
      return;
    const x = this.xOf(first.start);
    this.context.globalAlpha = 1;
    this.context.fillStyle = this.sliverColor;
    this.context.fillRect(x, y, this.xOf(last.start + last.weight) - x, FRAME_HEIGHT - 1);
  }

  /** @param {Frame} frame @param {number} y */
  paintFrame(frame, y) {
    const {context, scene: {matches, cursor, chosen}} = this;
    const x = this.xOf(frame.start);
    const room = this.xOf(frame.start + frame.weight) - x;
    const width = room - Math.min(1, room / 4);
    const isMatch = matches && matches[frame.func];
    context.globalAlpha = matches && !isMatch ? FADED : 1;
    context.fillStyle = isMatch && !frame.view.isComparison ? matchColor() : frameColor(frame);
    context.beginPath();
    // @ts-ignore: newer than the checker's list of what browsers have
    context.roundRect(x, y, width, FRAME_HEIGHT - 1, CORNER_RADIUS);
    context.fill();
    context.globalAlpha = matches && !isMatch ? 2 * FADED : 1;
    context.fillStyle = matches && !isMatch ? this.textColor : this.labelColor;
    this.paintLabel(frameName(frame), x + LABEL_INSET, y, width - 2 * LABEL_INSET);
    if (frame === cursor || (frame.parent && frame.func === chosen && width > LABEL_INSET)) {
      const line = context.lineWidth = frame === cursor ? 2 : 1;
      context.strokeStyle = this.textColor;
      context.strokeRect(x + line / 2, y + line / 2, width - line, FRAME_HEIGHT - 1 - line);
    }
  }

  /** @param {string} name @param {number} x @param {number} y @param {number} width */
  paintLabel(name, x, y, width) {
    const length = Math.floor(width / this.characterWidth);
    if (length >= LEAST_LABEL_LENGTH)
      this.context.fillText(shortName(name, length), x, y + FRAME_HEIGHT / 2, width);
  }
}
