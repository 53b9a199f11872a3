// Notes each state that a replay viewer goes through, however fast its clock runs, and the first error on the way.
function followTrail({ visibleText, largestSurface, after }) {
  const KEPT_TEXTS = 400, KEPT_LINES = 600, STATES_A_STRETCH = 150;
  const STRETCH_MS = 20000, WIDEST_GAP_MS = 200, DISPLAY_GAP_MS = 1000 / 60;
  const PICTURE_GAP_MS = 200, QUIET_MS = 10000, TELLING_TEXTS = 8, SLOW_READING_MS = 3, PASSED_OVER = 40;
  const NARROW_PX = 360;
  // "3 / 20", "3 of 20", or a time such as "1:05 / 2:30", which counts in seconds.
  const COUNTER = /(\d+(?::\d\d){0,2})\s*(?:\/|of)\s*(\d+(?::\d\d){0,2})/g;
  const countOf = (text) => text.split(":").reduce((sum, part) => 60 * sum + Number(part.slice(0, 9)), 0);
  // A long replay would never end if every frame of it were drawn.
  const narrowestGap = () => (clock.frames < 2500 ? DISPLAY_GAP_MS : clock.frames < 4000 ? 60 : WIDEST_GAP_MS);

  const texts = new Map(), firstShown = new Map(), onCanvas = new Map(), recentCallbacks = [];
  const shadowRoots = new Set();
  const { drawImage } = OffscreenCanvasRenderingContext2D.prototype;
  let states = [], last = {}, dom = [], markup = 0, sliders = [], animations = [], drawnNow = null;
  let domChanged = true, canvasChanged = false, textAt = 0, pictureAt = -Infinity, textFrame = -2;
  let readingTook = 0, countBefore = 0, passedOver = 0;
  let fault = null, fast = false, blind = false, thumbnail = null, endStretch = null, seatsMarkup = null;
  let showsModelText = false, overflow = 0;

  function hash(values, seed = 0) {
    const isText = typeof values === "string";
    for (let at = 0; at < values.length; at++) seed = Math.imul(seed ^ (isText ? values.charCodeAt(at) : values[at]), 16777619) + 1;
    return seed | 0;
  }

  // A canvas is taken to show the text of the last task that drew text on it, or cleared it.
  function linesOn({ canvas }) {
    if (!drawnNow) {
      drawnNow = new Set();
      queueMicrotask(() => ((drawnNow = null), note()));
      for (const known of onCanvas.keys()) if (!known.isConnected) onCanvas.delete(known);
    }
    if (!drawnNow.has(canvas)) drawnNow.add(canvas), onCanvas.set(canvas, []);
    canvasChanged = true;
    return onCanvas.get(canvas);
  }
  for (const kind of [CanvasRenderingContext2D, OffscreenCanvasRenderingContext2D]) {
    after(kind, "clearRect", linesOn);
    for (const method of ["fillText", "strokeText"]) {
      after(kind, method, (context, [value]) => {
        const lines = linesOn(context), line = String(value).trim();
        if (line && context.globalAlpha > 0 && lines.at(-1) !== line && lines.length < KEPT_LINES) lines.push(line);
      });
    }
  }

  function readPicture() {
    const surface = largestSurface();
    blind ||= Boolean(surface && surface.localName !== "canvas");
    for (const root of shadowRoots) if (!root.host.isConnected) shadowRoots.delete(root);
    markup ||= [document.body, ...shadowRoots].reduce((seed, root) => hash(root?.innerHTML ?? "", seed), 0);
    try {
      thumbnail ??= new OffscreenCanvas(128, 72).getContext("2d", { willReadFrequently: true });
      thumbnail.reset();
      thumbnail.imageSmoothingQuality = "medium";
      for (const canvas of document.querySelectorAll("canvas")) {
        if (canvas.width && canvas.height) drawImage.call(thumbnail, canvas, 0, 0, 128, 72);
      }
      if (surface?.localName === "canvas" && surface.getRootNode() !== document) drawImage.call(thumbnail, surface, 0, 0, 128, 72);
      return hash(new Int32Array(thumbnail.getImageData(0, 0, 128, 72).data.buffer), markup);
    } catch {
      [blind, thumbnail] = [true, null]; // A picture from another origin was drawn on it.
      return markup;
    }
  }

  // Laying out a long page takes longer than drawing it, and midway only the gauge's progress matters.
  function mayPassOver() {
    if (!fast || readingTook < SLOW_READING_MS || texts.size < 5 * TELLING_TEXTS) return false;
    const gauges = [...(last.counters ?? []), ...last.sliders.map(([value, least, most]) => [value - least, most - least])];
    const [count, total] = gauges.reduce((one, other) => (other[1] > one[1] ? other : one), [0, 0]);
    const step = count - countBefore;
    if (step > 0 && count > total / 20 && total - count > Math.max(2 * step, PASSED_OVER) && passedOver < PASSED_OVER) return true;
    [countBefore, passedOver] = [count, 0];
    return false;
  }

  function note() {
    if ((domChanged || canvasChanged) && mayPassOver()) return void passedOver++;
    const at = clock.now(), state = { ...last, at, rushed: false };
    const bars = sliders.map((bar) => ["value", "min", "max"].map((key) => {
      return Number(bar.getAttribute(`aria-value${key === "value" ? "now" : key}`) ?? (bar[key] || (key === "max" ? 100 : 0))) || 0;
    }));
    if (domChanged || canvasChanged || String(bars) !== String(last.sliders)) {
      if (domChanged) {
        [dom, markup, animations] = [visibleText(), 0, document.getAnimations()];
        readingTook = (3 * readingTook + clock.now() - at) / 4;
        sliders = [...document.querySelectorAll("input[type=range], [role=slider]")];
      }
      const drawn = [...onCanvas].flatMap(([canvas, lines]) => (!canvas.isConnected || canvas.checkVisibility() ? lines : []));
      const lines = [...dom, ...drawn], joined = lines.join("\n");
      domChanged = canvasChanged = false;
      Object.assign(state, { text: hash(`${joined}${bars}`), sliders: bars });
      if (state.text !== last.text) {
        if (!seatsMarkup && /cwa-markup/i.test(joined)) seatsMarkup = "text";
        showsModelText ||= /cwa-markup|cwa-long|\u{1F989}/iu.test(joined);
        if (innerWidth <= NARROW_PX) overflow = Math.max(overflow, document.documentElement.scrollWidth - innerWidth);
        state.counters = [...joined.matchAll(COUNTER)].slice(0, 8).map((found) => [countOf(found[1]), countOf(found[2])]);
        state.rushed = fast && clock.frames === textFrame + 1 && clock.frameGap > 1.5 * DISPLAY_GAP_MS;
        if (fast && clock.frames === textFrame + 1) clock.frameGap = Math.max(narrowestGap(), clock.frameGap / 2);
        [textAt, textFrame] = [at, clock.frames];
        keep(state.text, lines, at);
      }
    }
    // Reading pixels is slow, so it is done only where the text says little.
    const needsPicture = clock.driven && (texts.size < TELLING_TEXTS || at - textAt > QUIET_MS);
    if (needsPicture && at - pictureAt >= PICTURE_GAP_MS) [state.picture, pictureAt] = [readPicture(), at];
    if (state.text === last.text && state.picture === last.picture) return;
    states.push((last = { ...state, frames: clock.frames }));
    if (states.length >= STATES_A_STRETCH) endStretch?.();
  }

  function keep(key, lines, at) {
    texts.delete(key);
    texts.set(key, lines);
    if (texts.size > KEPT_TEXTS) texts.delete(texts.keys().next().value);
    for (const line of lines) {
      if (line.length > 120 || firstShown.size >= 10 * KEPT_LINES) continue;
      const shape = line.replace(/[1-9]\d*/g, "#");
      if (!firstShown.has(shape)) firstShown.set(shape, [line, at]);
    }
  }

  // A seat wrote <b id="cwa-markup">. A viewer that quotes it as JSON first leaves backslashes in the id.
  const isSeatsElement = (node) => node.localName === "b" && /^\W*cwa-markup\W*$/i.test(node.id);
  function noteChanges(records) {
    for (const { target, addedNodes } of records) {
      domChanged = true;
      if (target.getRootNode().host) shadowRoots.add(target.getRootNode());
      for (const node of addedNodes) {
        if (isSeatsElement(node) || (node.firstElementChild && [...node.querySelectorAll("b[id]")].some(isSeatsElement))) seatsMarkup = "element";
      }
    }
  }
  const observer = new MutationObserver((records) => (noteChanges(records), note()));
  const observe = (root) => observer.observe(root, { subtree: true, childList: true, characterData: true, attributes: true });
  observe(document);
  // What changes inside a web component is not reported to the document's observer.
  after(Element, "attachShadow", (host, args, root) => observe(root));

  clock.afterCallback = (wasFrame) => {
    noteChanges(observer.takeRecords());
    note();
    if (fast && wasFrame && textFrame !== clock.frames) clock.frameGap = Math.min(WIDEST_GAP_MS, clock.frameGap * 1.1);
    if (recentCallbacks.push(clock.now()) > 4) recentCallbacks.shift();
    if (fast && clock.now() >= clock.leapsUntil) endStretch?.();
  };
  after(Element, "animate", (element, args, animation) => animations.push(animation));
  clock.toAnimationEnd = () => {
    const left = (animation) => (animation.effect?.getComputedTiming().endTime - animation.currentTime) / animation.playbackRate;
    animations = document.getAnimations().filter(({ playState }) => playState === "running");
    return animations.map(left).reduce((least, ms) => (ms > 0 ? Math.min(least, ms) : least), Infinity);
  };
  clock.onLeap = (leap) => {
    animations = animations.filter(({ playState }) => playState === "running");
    for (const animation of animations) {
      animation.currentTime += leap * animation.playbackRate;
      domChanged ||= animation.playState === "finished";
    }
    if (clock.now() >= clock.leapsUntil) endStretch?.();
  };

  // A browser with no sound card or codec refuses sound, and that is not the page's fault.
  function noteFault(error) {
    if (!clock.driven || /^(NotAllowed|NotSupported|Abort|Encoding)Error$/.test(error?.name)) return;
    // A posted error reaches us a few callbacks late.
    fault ??= { at: clock.now(), since: recentCallbacks[0] ?? clock.now(), leapt: fast, message: String(error?.message ?? error).slice(0, 300).toWellFormed() };
    endStretch?.();
  }
  addEventListener("error", (event) => /^ResizeObserver loop/.test(event.message) || noteFault(event.error ?? event.message));
  addEventListener("unhandledrejection", (event) => noteFault(event.reason));

  return {
    noteFault,
    // Lets the page run for at most `ms` of real time. Its clock leaps until it reads `leapsUntil`, if that is given.
    async stretch(ms, leapsUntil, frameGap) {
      fast = leapsUntil > clock.now();
      clock.leapsUntil = Math.min(leapsUntil, clock.now() + STRETCH_MS);
      clock.frameGap = fast ? Math.max(DISPLAY_GAP_MS, clock.frameGap) : frameGap;
      clock.drive();
      await new Promise((resolve) => {
        endStretch = () => ((clock.leapsUntil = -Infinity), resolve());
        clock.later(resolve, ms);
      });
      [endStretch, clock.leapsUntil] = [null, -Infinity];
      passedOver = PASSED_OVER;
      note();
      const { frames, company } = clock;
      return JSON.stringify({ states: states.splice(0), now: clock.now(), frames, company, fault, blind, markup: seatsMarkup, showsModelText, overflow });
    },
    words(keys) {
      const tidy = (line) => line.slice(0, 300).toWellFormed();
      return JSON.stringify({
        pictures: keys.map((key) => texts.get(key)?.slice(0, KEPT_LINES).map(tidy) ?? null),
        lines: [...firstShown.values()].map(([line, at]) => [tidy(line), at]),
      });
    },
  };
}
