// The frames of a flame graph. Each finds its children only when it is wide enough to show them.

/** @typedef {import('./weights.js').View} View */

export class Frame {
  /** @param {View} view @param {?Frame} parent @param {number} func -1 for the root */
  constructor(view, parent, func) {
    this.view = view;
    this.parent = parent;
    this.func = func;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** The weight to its left, and its own. */
    this.start = this.weight = 0;
    /** @type {?Frame[]} */
    this.knownChildren = null;
  }

  /** The heaviest first. @returns {Frame[]} */
  get children() {
    if (this.knownChildren)
      return this.knownChildren;
    const children = this.findChildren();
    for (const child of children)
      child.weight = child.weightIn(this.view.shown);
    this.knownChildren = children.filter(child => child.weight).sort((a, b) => b.weight - a.weight);
    let start = this.start;
    for (const child of this.knownChildren) {
      child.start = start;
      start += child.weight;
    }
    return this.knownChildren;
  }

  /** The functions that lead here from the root. */
  get path() {
    const path = [];
    for (let frame = /** @type {Frame} */ (this); frame.parent; frame = frame.parent)
      path.push(frame.func);
    return path.reverse();
  }

  /** The frame at `path`, or the last one on the way there. */
  follow(/** @type {number[]} */ path) {
    let frame = /** @type {Frame} */ (this);
    for (const func of path) {
      const next = frame.children.find(child => child.func === func);
      if (!next)
        break;
      frame = next;
    }
    return frame;
  }

  /** @abstract @returns {Frame[]} */
  findChildren() {
    throw new TypeError();
  }

  /** @abstract @param {View['shown']} weights @returns {number} */
  weightIn(weights) {
    throw new TypeError(String(weights));
  }
}

/** One stack, above those that it calls. */
class TopDownFrame extends Frame {
  /** @param {View} view @param {?Frame} parent @param {number} stack */
  constructor(view, parent, stack) {
    super(view, parent, view.profile.stacks.func[stack]);
    this.stack = stack;
  }

  /** @returns {Frame[]} */
  findChildren() {
    const {end} = this.view.profile.stacks;
    const children = [];
    for (let stack = this.stack + 1; stack < end[this.stack]; stack = end[stack])
      children.push(new TopDownFrame(this.view, this, stack));
    return children;
  }

  /** @param {View['shown']} weights */
  weightIn(weights) {
    return weights.total[this.stack];
  }
}

/** All the sampled stacks that end in the same functions, above their callers. */
class InvertedFrame extends Frame {
  /** @param {View} view @param {?Frame} parent @param {number} func */
  constructor(view, parent, func) {
    super(view, parent, func);
    /** @type {number[]} Pairs: a sampled stack, and the part of it that is still to show. */
    this.walks = [];
  }

  /** @returns {Frame[]} */
  findChildren() {
    const {caller, func} = this.view.profile.stacks;
    const children = new Map();
    for (let i = 0; i < this.walks.length; i += 2) {
      const rest = this.walks[i + 1];
      if (!rest)
        continue;
      let child = children.get(func[rest]);
      if (!child)
        children.set(func[rest], child = new InvertedFrame(this.view, this, func[rest]));
      child.walks.push(this.walks[i], caller[rest]);
    }
    return [...children.values()];
  }

  /** @param {View['shown']} weights */
  weightIn(weights) {
    let sum = 0;
    for (let i = 0; i < this.walks.length; i += 2)
      sum += weights.self[this.walks[i]];
    return sum;
  }
}

/** @param {View} view */
function invertedRoot(view) {
  const root = new InvertedFrame(view, null, -1);
  const [first, last] = [view.sides[0].self, view.sides[view.sides.length - 1].self];
  for (let stack = 0; stack < first.length; stack++) {
    if (first[stack] || last[stack])
      root.walks.push(stack, stack);
  }
  return root;
}

/** @param {View} view @param {boolean} isInverted @returns {Frame} */
export function rootFrame(view, isInverted) {
  const root = isInverted ? invertedRoot(view) : new TopDownFrame(view, null, 0);
  root.weight = view.shown.whole;
  return root;
}

/** The part of a frame's weight where it was running itself; null in an inverted graph. */
export function selfWeight(/** @type {Frame} */ frame) {
  return frame instanceof TopDownFrame ? frame.view.shown.self[frame.stack] : null;
}
