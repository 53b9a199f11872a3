// Runs in every frame before the page's own scripts, and answers `__coworldProbe.look()`.
(() => {
  "use strict";
  const MAX_LINES = 3000;
  const MAX_TEXT_STATES = 20;
  const FRAME_GAP_MS = 120;
  const LARGE_SHARE = 0.15;
  const { setTimeout: later, requestAnimationFrame: nextFrame } = window;

  const posted = [], violations = [], textStates = new Set();
  const canvasText = new Set(), clippedOnCanvas = new Set(), contexts = new WeakMap();
  let painted = false, atReady = null, webgl = null, bitmaps = false, frameGap = FRAME_GAP_MS;

  // Drawing 60 frames a second with no GPU takes a whole core, so pages are paced like a slow phone until `hurry()`.
  let callbacks = new Map(), due = new Map(), lastId = 0, lastFrameAt = -Infinity, scheduled = false;
  window.requestAnimationFrame = (callback) => {
    callbacks.set(++lastId, callback);
    if (!scheduled) {
      scheduled = true;
      const wait = lastFrameAt + frameGap - performance.now();
      if (wait > 0) later(() => nextFrame(runFrame), wait);
      else nextFrame(runFrame);
    }
    return lastId;
  };
  window.cancelAnimationFrame = (id) => void (callbacks.delete(id), due.delete(id));
  function runFrame(time) {
    [due, callbacks, scheduled, lastFrameAt] = [callbacks, new Map(), false, performance.now()];
    for (const callback of due.values()) {
      try {
        callback(time);
      } catch (error) {
        reportError(error);
      }
    }
  }

  function after(owner, method, observe, once = false) {
    const original = owner?.prototype[method];
    if (!original) return;
    const wrapper = (owner.prototype[method] = function (...args) {
      const result = original.apply(this, args);
      if (once && owner.prototype[method] === wrapper) owner.prototype[method] = original;
      observe(this, args, result);
      return result;
    });
  }

  for (const context of [window.CanvasRenderingContext2D, window.OffscreenCanvasRenderingContext2D]) {
    for (const method of ["fill", "stroke", "fillRect", "strokeRect"]) after(context, method, () => (painted = true), true);
    for (const method of ["drawImage", "putImageData"]) after(context, method, () => (painted = bitmaps = true), true);
    for (const method of ["fillText", "strokeText"]) after(context, method, noteText);
  }
  for (const context of [window.WebGLRenderingContext, window.WebGL2RenderingContext]) {
    for (const method of ["drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced", "clear"]) {
      after(context, method, () => (painted = true), true);
    }
  }
  for (const canvas of [HTMLCanvasElement, window.OffscreenCanvas]) {
    after(canvas, "getContext", (element, [kind], context) => {
      if (context) contexts.set(element, kind);
      if (/webgl/.test(kind)) webgl = context || webgl === "used" ? "used" : "refused";
    });
  }
  after(HTMLCanvasElement, "transferControlToOffscreen", (element) => contexts.set(element, "worker"));

  function noteText(context, [value, x, y, maxWidth]) {
    painted = true;
    const text = String(value);
    if (canvasText.has(text) || canvasText.size >= MAX_LINES) return;
    canvasText.add(text);
    if (!context.canvas.isConnected || maxWidth !== undefined) return;
    const size = context.measureText(text), matrix = context.getTransform();
    const ends = [x - size.actualBoundingBoxLeft, x + size.actualBoundingBoxRight];
    const [left, right] = ends.map((end) => matrix.transformPoint({ x: end, y }).x);
    if (left < -2 || right > context.canvas.width + 2) clippedOnCanvas.add(text);
  }

  // The embedding page hands each message of the readiness protocol back down, so that one frame holds every fact.
  addEventListener("message", (event) => {
    const { data } = event;
    if (data?.src === "coworld-replay" && window === top && event.source === frames[0]) {
      const message = { type: String(data.type), message: String(data.message ?? ""), at: performance.timeOrigin + event.timeStamp };
      event.source.postMessage({ coworldProbe: message }, "*");
    } else if (data?.coworldProbe && event.source === parent) {
      event.stopImmediatePropagation();
      if (data.coworldProbe.type !== "phase" && posted.length < 20) posted.push(data.coworldProbe);
      if (data.coworldProbe.type === "ready") requestAnimationFrame(() => later(() => (atReady ??= drawing())));
    }
  }, true);

  addEventListener("securitypolicyviolation", ({ blockedURI, effectiveDirective }) => {
    if (violations.length < 20) violations.push({ url: blockedURI, directive: effectiveDirective });
  }, true);

  addEventListener("DOMContentLoaded", () => {
    const observer = new MutationObserver(() => {
      if (textStates.add(document.body?.textContent).size >= MAX_TEXT_STATES) observer.disconnect();
    });
    observer.observe(document, { subtree: true, childList: true, characterData: true });
  });

  function* nodes(root = document.body ?? document) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      yield walker.currentNode;
      if (walker.currentNode.shadowRoot) yield* nodes(walker.currentNode.shadowRoot);
    }
  }

  const isVisible = (element) => element?.checkVisibility({ checkOpacity: true, checkVisibilityCSS: true });

  function survey() {
    const texts = [], surfaces = [];
    for (const node of nodes()) {
      if (node.nodeType === Node.TEXT_NODE) {
        if (texts.length < MAX_LINES && node.data.trim() && isVisible(holder(node))) texts.push(node);
      } else if (/^(canvas|img|video|iframe|object|embed)$/.test(node.localName) && isVisible(node)) {
        const { left, top, right, bottom } = node.getBoundingClientRect();
        const box = [Math.max(0, left), Math.max(0, top), Math.min(innerWidth, right), Math.min(innerHeight, bottom)];
        const share = (Math.max(0, box[2] - box[0]) * Math.max(0, box[3] - box[1])) / (innerWidth * innerHeight);
        surfaces.push({ node, box, share });
      }
    }
    surfaces.sort((one, other) => other.share - one.share);
    const canvas = surfaces.find(({ node, share }) => node.localName === "canvas" && share >= LARGE_SHARE);
    return { texts, surfaces, canvas };
  }

  // An element with `display: contents` has no box, and so never counts as visible.
  function holder(node) {
    let element = node.parentElement ?? node.parentNode.host;
    while (element && getComputedStyle(element).display === "contents") element = element.parentElement;
    return element;
  }

  function drawing() {
    const { texts, surfaces, canvas } = survey();
    const isWatched = ({ node }) => node.localName === "canvas" && /^(2d|webgl2?|undefined)$/.test(contexts.get(node));
    if (painted) return "drawn";
    if (!texts.length && surfaces.every(isWatched) && !document.querySelector("svg, div[style]")) return "empty";
    return canvas && isWatched(canvas) ? "canvas-untouched" : "drawn";
  }

  function unreadable(surfaces) {
    for (const { node, share } of surfaces) {
      const kind = node.localName === "canvas" && contexts.get(node);
      if (kind && kind !== "2d") return kind === "worker" ? "a worker's canvas" : `a ${kind} canvas`;
      if (kind && bitmaps) return "bitmaps on a canvas";
      if (node.localName !== "canvas" && share >= LARGE_SHARE) return `an <${node.localName}>`;
    }
    const letters = [...canvasText].filter((text) => /^\p{L}$/u.test(text));
    return letters.length > 12 ? "single letters on a canvas" : null;
  }

  // Text that is cut off at the side, with no ellipsis to say so and no way to scroll to it.
  function isClipped(node) {
    const range = document.createRange();
    range.selectNode(node);
    const { left, right } = range.getBoundingClientRect();
    const sticksOut = (from, to) => left < to && right > from && (left < from - 2 || right > to + 2);
    for (let element = holder(node); element; element = element.parentElement) {
      const style = getComputedStyle(element), box = element.getBoundingClientRect();
      if (style.overflowX === "visible") continue;
      if (box.width <= 2) return false; // Hidden on purpose, for screen readers.
      if (sticksOut(box.left, box.right)) return /hidden|clip/.test(style.overflowX) && style.textOverflow !== "ellipsis";
    }
    return sticksOut(0, innerWidth);
  }

  function position() {
    const sliders = [...document.querySelectorAll("input[type=range], progress, [role=slider]")];
    return sliders.map((slider) => Number(slider.value ?? slider.getAttribute("aria-valuenow")) || 0);
  }

  Object.defineProperty(window, "__coworldProbe", {
    value: {
      hurry: () => void (frameGap = 0),
      glance: () => JSON.stringify({ loaded: document.readyState === "complete", posted, scripts: document.scripts.length }),
      look(measure) {
        const { texts, surfaces, canvas } = survey();
        const lines = (found) => found.map((node) => node.data.trim().slice(0, 300).toWellFormed());
        const drawn = (found) => [...found].map((text) => text.slice(0, 300).toWellFormed());
        const look = {
          posted, violations, atReady, webgl,
          text: [...lines(texts), ...drawn(canvasText)],
          clipped: measure ? [...lines(texts.filter(isClipped)), ...drawn(clippedOnCanvas)] : [],
          overflow: Math.max(0, document.documentElement.scrollWidth - innerWidth),
          unreadable: unreadable(surfaces),
          canvas: canvas?.box ?? null,
          textStates: textStates.size,
          sliders: position(),
        };
        canvasText.clear();
        return JSON.stringify(look);
      },
    },
  });
})();
