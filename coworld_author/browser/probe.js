// Runs in every frame before the page's own scripts, and answers `__coworldProbe.look()`.
// It is joined with clock.js and trail.js. With `followsTrail`, the page's clock can be run fast.
function probe(followsTrail) {
  const MAX_LINES = 3000;
  const MAX_STATES = 8;
  const DOTS_OF_A_PIXEL_FONT = 100;
  const LARGE_SHARE = 0.15;
  const { later } = clock;

  const posted = [], violations = [], textStates = new Set(), drawings = new Set();
  const canvasText = new Set(), clippedOnCanvas = new Set(), contexts = new WeakMap();
  let painted = false, atReady = null, webgl = null, bitmaps = false, dots = 0, sharesWorker = false;

  function after(owner, method, observe, isDone = () => false) {
    const original = owner?.prototype[method];
    if (!original) return;
    const wrapper = (owner.prototype[method] = function (...args) {
      const result = original.apply(this, args);
      observe(this, args, result);
      if (isDone() && owner.prototype[method] === wrapper) owner.prototype[method] = original;
      return result;
    });
  }

  const once = () => true;
  for (const context of [window.CanvasRenderingContext2D, window.OffscreenCanvasRenderingContext2D]) {
    for (const method of ["fill", "stroke", "strokeRect"]) after(context, method, () => (painted = true), once);
    for (const method of ["drawImage", "putImageData"]) after(context, method, () => (painted = bitmaps = true), once);
    for (const method of ["fillText", "strokeText"]) after(context, method, noteText);
    after(context, "fillRect", noteRectangle, () => dots >= DOTS_OF_A_PIXEL_FONT);
  }
  for (const method of ["fillRect", "strokeRect", "rect", "arc", "lineTo", "translate", "drawImage", "fillText"]) {
    after(CanvasRenderingContext2D, method, noteStroke, () => drawings.size >= MAX_STATES);
  }
  for (const context of [window.WebGLRenderingContext, window.WebGL2RenderingContext]) {
    for (const method of ["drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced", "clear"]) {
      after(context, method, () => (painted = true), once);
    }
  }
  for (const canvas of [HTMLCanvasElement, window.OffscreenCanvas]) {
    after(canvas, "getContext", (element, [kind], context) => {
      if (context) contexts.set(element, kind);
      if (/webgl/.test(kind)) webgl = context || webgl === "used" ? "used" : "refused";
    });
  }
  after(HTMLCanvasElement, "transferControlToOffscreen", (element) => contexts.set(element, "worker"));

  // What a shared worker fetches is not reported to us.
  window.SharedWorker &&= new Proxy(SharedWorker, {
    construct: (...args) => ((sharesWorker = true), Reflect.construct(...args)),
  });

  function noteRectangle(context, [, , width, height]) {
    painted = true;
    if (width <= 4 && height <= 4) dots++;
  }

  // A short replay can be over before the first screenshot, so what one task paints is summed up as a drawing.
  let strokes = null;
  function noteStroke(context, args) {
    if (drawings.size >= MAX_STATES || !context.canvas.isConnected) return;
    if (strokes === null) queueMicrotask(() => (drawings.add(strokes), (strokes = null)));
    for (const letter of `${context.fillStyle}${args}`) strokes = (strokes * 31 + letter.codePointAt(0)) | 0;
  }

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
      if (data.coworldProbe.type === "error") trail?.noteFault(data.coworldProbe.message);
      if (data.coworldProbe.type === "ready") requestAnimationFrame(() => later(() => (atReady ??= drawing())));
    }
  }, true);

  addEventListener("securitypolicyviolation", ({ blockedURI, effectiveDirective }) => {
    if (violations.length < 20) violations.push({ url: blockedURI, directive: effectiveDirective });
  }, true);

  addEventListener("DOMContentLoaded", () => {
    const observer = new MutationObserver(() => {
      const figures = [...document.querySelectorAll("svg")].map((svg) => svg.innerHTML).join("");
      if (figures) drawings.add(figures);
      textStates.add(document.body?.textContent);
      if (Math.max(textStates.size, drawings.size) >= MAX_STATES) observer.disconnect();
    });
    observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
  });

  function* nodes(root = document.body ?? document) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      yield walker.currentNode;
      if (walker.currentNode.shadowRoot) yield* nodes(walker.currentNode.shadowRoot);
    }
  }

  function survey(checkOpacity = true) {
    const isVisible = (element) => element?.checkVisibility({ checkOpacity, checkVisibilityCSS: true });
    const texts = [], surfaces = [], elements = [];
    for (const node of nodes()) {
      if (node.nodeType === Node.TEXT_NODE) {
        if (texts.length < MAX_LINES && node.data.trim() && isVisible(holder(node))) texts.push(node);
      } else if (/^(canvas|img|video|iframe|object|embed)$/.test(node.localName) && isVisible(node)) {
        const { left, top, right, bottom } = node.getBoundingClientRect();
        const box = [Math.max(0, left), Math.max(0, top), Math.min(innerWidth, right), Math.min(innerHeight, bottom)];
        const share = (Math.max(0, box[2] - box[0]) * Math.max(0, box[3] - box[1])) / (innerWidth * innerHeight);
        surfaces.push({ node, box, share });
      } else if (elements.length < MAX_LINES && isVisible(node)) {
        elements.push(node);
      }
    }
    surfaces.sort((one, other) => other.share - one.share);
    const canvas = surfaces.find(({ node, share }) => node.localName === "canvas" && share >= LARGE_SHARE);
    return { texts, surfaces, elements, canvas };
  }

  // An element with `display: contents` has no box, and so never counts as visible.
  function holder(node) {
    let element = node.parentElement ?? node.parentNode.host;
    while (element && getComputedStyle(element).display === "contents") element = element.parentElement;
    return element;
  }

  // Text that is in no text node: what a control holds, and what a style sheet adds.
  function otherText(element) {
    if (element.localName === "select") return [...element.options].map((option) => option.label);
    if (element.localName === "textarea" || element.type === "text") return [String(element.value ?? "")];
    return ["::before", "::after"].flatMap((part) => getComputedStyle(element, part).content.match(/(?<=^").+(?="$)/) ?? []);
  }

  function drawing() {
    // What is still fading in has been drawn.
    const { texts, surfaces, canvas } = survey(false);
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
    if (dots >= DOTS_OF_A_PIXEL_FONT) return "dots on a canvas";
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

  // Called for every state of a replay, so it leaves out whole branches where it can.
  function visibleText(parent = document.body, lines = []) {
    for (let node = parent?.firstChild; node && lines.length < MAX_LINES; node = node.nextSibling) {
      if (node.nodeType === Node.TEXT_NODE) {
        if (node.data.trim() && getComputedStyle(parent.host ?? parent).visibility === "visible") lines.push(node.data.trim());
      } else if (node.nodeType === Node.ELEMENT_NODE && (node.firstChild || node.shadowRoot)) {
        if (!node.checkVisibility({ checkOpacity: true }) && getComputedStyle(node).display !== "contents") continue;
        if (node.shadowRoot) visibleText(node.shadowRoot, lines);
        visibleText(node, lines);
      }
    }
    return lines;
  }

  function largestSurface() {
    const area = (node) => node.clientWidth * node.clientHeight;
    const surfaces = [...nodes()].filter(({ localName }) => /^(canvas|video|iframe|object|embed)$/.test(localName));
    return surfaces.filter(area).sort((one, other) => area(other) - area(one))[0];
  }

  if (followsTrail) clock.install();
  const trail = followsTrail ? followTrail({ visibleText, largestSurface, after }) : null;

  Object.defineProperty(window, "__coworldProbe", {
    value: {
      trail,
      hurry: () => void (clock.frameGap = 0),
      drawn: () => new Promise((resolve) => requestAnimationFrame(() => later(resolve))),
      glance: () => JSON.stringify({ loaded: document.readyState === "complete", posted, scripts: document.scripts.length }),
      look(measure) {
        const { texts, surfaces, elements, canvas } = survey();
        const lines = (nodes, others) =>
          [...nodes.map((node) => node.data), ...others].map((text) => text.trim().slice(0, 300).toWellFormed());
        const look = {
          posted, violations, atReady, webgl, sharesWorker,
          text: lines(texts, [...canvasText, ...elements.flatMap(otherText)]),
          clipped: measure ? lines(texts.filter(isClipped), clippedOnCanvas) : [],
          overflow: Math.max(0, document.documentElement.scrollWidth - innerWidth),
          unreadable: unreadable(surfaces),
          canvas: canvas?.box ?? null,
          textStates: textStates.size,
          drawings: drawings.size,
          saysLoading: !painted && texts.length <= 3 && texts.some(({ data }) => /^\W*loading\b/i.test(data)),
        };
        canvasText.clear();
        return JSON.stringify(look);
      },
    },
  });
}
