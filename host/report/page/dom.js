// Making elements. Text from a recording only ever becomes a text node.

/** @param {string} id @returns {any} */
export function byId(id) {
  return document.getElementById(id);
}

/**
 * @param {string} name a tag, then any classes, as in 'span.number.meter'
 * @param {...(Node|string)} children
 */
export function element(name, ...children) {
  const [tag, ...classes] = name.split('.');
  const made = document.createElement(tag);
  made.className = classes.join(' ');
  made.append(...children);
  return made;
}

/** @param {string} color */
export function colorDot(color) {
  const dot = element('span.dot');
  dot.style.background = color;
  return dot;
}

/** @param {string[][]} pairs of a term and its meaning */
export function definitionList(pairs) {
  return element('dl', ...pairs.flatMap(([term, text]) =>
    [element('dt', term), element('dd', text)]));
}

/** @param {string} name of a variable in page.css */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name);
}

export function isDark() {
  return document.documentElement.classList.contains('dark');
}

/**
 * Clears a canvas, and gives a context that counts in CSS pixels and is sharp on any screen.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}

/**
 * @param {HTMLElement|Document} target
 * @param {Object<string, (event: KeyboardEvent) => void>} actions by key
 */
export function bindKeys(target, actions) {
  target.addEventListener('keydown', anyEvent => {
    const event = /** @type {KeyboardEvent} */ (anyEvent);
    const origin = /** @type {Element} */ (event.target);
    const isForField = origin.closest('dialog') ||
      (origin.matches('input, select') && event.key !== 'Escape');
    if (!actions[event.key] || isForField || event.ctrlKey || event.metaKey || event.altKey)
      return;
    event.preventDefault();
    actions[event.key](event);
  });
}

/**
 * Calls `move` until the pointer that is down is released, and then `finish`.
 * @param {(event: PointerEvent) => void} move @param {() => void} [finish]
 */
export function followPointer(move, finish) {
  const drag = new AbortController();
  addEventListener('pointermove', move, {signal: drag.signal});
  for (const ending of ['pointerup', 'pointercancel']) {
    addEventListener(ending, () => {
      drag.abort();
      if (finish)
        finish();
    }, {signal: drag.signal});
  }
}

/** Wraps `work` to run once before the next paint, however often it is called. */
export function oncePerFrame(/** @type {() => void} */ work) {
  let isPending = false;
  return () => {
    if (isPending)
      return;
    isPending = true;
    requestAnimationFrame(() => {
      isPending = false;
      work();
    });
  };
}
