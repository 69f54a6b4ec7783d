// A scrolling list that makes only the rows in sight, so that it may have any length.
import {clamp, element, oncePerFrame, themeValue} from './dom.js';

/** @template Item */
export class RowList {
  /** @param {HTMLElement} scroller @param {(item: Item, index: number) => HTMLElement} makeRow */
  constructor(scroller, makeRow) {
    this.scroller = scroller;
    this.makeRow = makeRow;
    this.rowHeight = parseFloat(themeValue('--row'));
    /** @type {Item[]} */
    this.items = [];
    this.extent = scroller.appendChild(element('div'));
    const redraw = oncePerFrame(() => this.draw());
    scroller.addEventListener('scroll', redraw);
    new ResizeObserver(redraw).observe(scroller);
  }

  /** @param {Item[]} items */
  show(items) {
    this.items = items;
    this.extent.style.paddingTop = '0';
    this.extent.style.height = `${items.length * this.rowHeight}px`;
    this.draw();
  }

  draw() {
    const {scrollTop, clientHeight} = this.scroller;
    const first = Math.floor(scrollTop / this.rowHeight);
    const items = this.items.slice(first, Math.ceil((scrollTop + clientHeight) / this.rowHeight));
    this.extent.style.paddingTop = `${first * this.rowHeight}px`;
    this.extent.replaceChildren(...items.map((item, i) => this.makeRow(item, first + i)));
  }

  /** @param {Item} item */
  reveal(item) {
    const top = this.items.indexOf(item) * this.rowHeight;
    if (top >= 0) {
      this.scroller.scrollTop =
        clamp(this.scroller.scrollTop, top + this.rowHeight - this.scroller.clientHeight, top);
    }
    this.draw();
  }
}
