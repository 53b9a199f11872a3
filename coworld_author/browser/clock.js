// The page's clock. It paces animation frames, and on request leaps from each timer or frame straight to the next.
// No callback is left out or reordered, so the page meets only what a slow phone would show it.
const clock = (() => {
  const PACED_GAP_MS = 120;
  const SHORTEST_TIMER_MS = 4;
  const POLL_MS = 20;
  const LONG_LEAP_MS = 500;
  const WORKER_WAIT_MS = 2000;
  const STREAM_WAIT_MS = 1000;
  const { setTimeout: later, clearTimeout: forget, requestAnimationFrame: nextFrame, Date: RealDate } = window;
  const realNow = performance.now.bind(performance);

  const self = {
    later: later.bind(window),
    now: () => realNow() + self.gained,
    gained: 0,
    frames: 0,
    // Drawing 60 frames a second with no GPU takes a whole core, so pages are paced like a slow phone at first.
    frameGap: PACED_GAP_MS,
    leapsUntil: -Infinity,
    // What keeps real time: "present" once there is a worker or a socket, "streaming" once it speaks unasked.
    company: null,
    driven: false,
    afterCallback() {},
    onLeap() {},
    toAnimationEnd: () => Infinity,
  };

  function attempt(callback, args) {
    try {
      callback.apply(window, args);
    } catch (error) {
      reportError(error);
    }
  }

  let callbacks = new Map(), due = new Map(), lastId = 0, lastFrameAt = -Infinity, scheduled = false;
  window.requestAnimationFrame = (callback) => {
    callbacks.set(++lastId, callback);
    if (!scheduled && !self.driven) {
      scheduled = true;
      const wait = lastFrameAt + self.frameGap - self.now(), ask = () => nextFrame((time) => self.driven || runFrame(time));
      if (wait > 0) later(ask, wait);
      else ask();
    }
    return lastId;
  };
  window.cancelAnimationFrame = (id) => void (callbacks.delete(id), due.delete(id));
  function runFrame(time) {
    [due, callbacks, scheduled, lastFrameAt] = [callbacks, new Map(), false, self.now()];
    self.frames++;
    for (const callback of due.values()) attempt(callback, [time]);
    self.afterCallback(true);
  }

  const timers = new Map();
  function arm(timer) {
    timer.at = self.now() + (self.driven ? Math.max(SHORTEST_TIMER_MS, timer.delay) : timer.delay);
    if (!self.driven) timer.handle = later(runTimer, timer.delay, timer);
  }
  function runTimer(timer) {
    if (timer.repeats) arm(timer);
    else timers.delete(timer.id);
    attempt(timer.callback, timer.args);
    self.afterCallback(false);
  }
  const setter = (repeats) => (code, delay, ...args) => {
    const callback = typeof code === "function" ? code : () => (0, eval)(String(code));
    const timer = { id: ++lastId, callback, delay: Math.max(0, delay | 0), args, repeats };
    timers.set(timer.id, timer);
    arm(timer);
    return timer.id;
  };

  // While the page waits for something that keeps real time, so does its clock.
  let downloads = 0, heldUntil = 0;
  const asked = new Map(), mute = new WeakSet();
  function heardUnasked() {
    if (self.driven) [self.company, heldUntil] = ["streaming", realNow() + STREAM_WAIT_MS];
  }
  function isWaiting() {
    for (const [worker, since] of asked) {
      if (realNow() - since > WORKER_WAIT_MS) asked.delete(worker), mute.add(worker);
    }
    return downloads > 0 || asked.size > 0 || realNow() < heldUntil;
  }
  function awaited(owner, method, alwaysEnds = false) {
    const original = owner?.[method];
    if (!original) return;
    owner[method] = function (...args) {
      const result = original.apply(this, args);
      if (!self.driven && !alwaysEnds) return result;
      downloads++;
      return result.finally(() => downloads--);
    };
  }
  function accompanied(name, onMessage) {
    window[name] &&= new Proxy(window[name], {
      construct(...args) {
        const made = Reflect.construct(...args);
        self.company ??= "present";
        (made.port ?? made).addEventListener("message", () => onMessage(made));
        return made;
      },
    });
  }

  // Called before the page's scripts, in a visit whose clock may later be run fast.
  self.install = () => {
    window.setTimeout = setter(false);
    window.setInterval = setter(true);
    window.clearTimeout = window.clearInterval = (id) => void (forget(timers.get(+id)?.handle), timers.delete(+id));
    performance.now = self.now;
    const realDate = RealDate.now, date = (RealDate.now = () => Math.floor(realDate() + self.gained));
    window.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
      construct: (target, args, kind) => Reflect.construct(target, args.length ? args : [date()], kind),
    });
    awaited(window, "fetch");
    awaited(window, "createImageBitmap");
    awaited(HTMLImageElement.prototype, "decode");
    // On a busy machine a viewer may still be compiling when its clock is taken over.
    for (const method of ["compile", "compileStreaming", "instantiate", "instantiateStreaming"]) awaited(WebAssembly, method, true);
    for (const method of ["arrayBuffer", "blob", "json", "text"]) awaited(Response.prototype, method);
    const { send } = XMLHttpRequest.prototype, { postMessage } = Worker.prototype;
    XMLHttpRequest.prototype.send = function (...args) {
      downloads++;
      this.addEventListener("loadend", () => downloads--, { once: true });
      return send.apply(this, args);
    };
    Worker.prototype.postMessage = function (...args) {
      // One that never answers is still given a moment for each message, so that no backlog grows.
      if (mute.has(this)) heldUntil = Math.max(heldUntil, realNow() + SHORTEST_TIMER_MS);
      else if (self.driven && !asked.has(this)) asked.set(this, realNow());
      return postMessage.apply(this, args);
    };
    const answeredAt = new WeakMap();
    accompanied("Worker", (worker) => {
      // An answer may come in several messages.
      if (asked.delete(worker)) answeredAt.set(worker, realNow());
      else if (!(realNow() - answeredAt.get(worker) < POLL_MS)) heardUnasked();
      mute.delete(worker);
    });
    for (const name of ["WebSocket", "EventSource", "SharedWorker"]) accompanied(name, heardUnasked);
  };

  // Each callback gets a task of its own, so that the promises which it settles run before the next.
  const channel = new MessageChannel();
  channel.port1.onmessage = step;
  let wasIdle = false;
  function step() {
    let timer = null;
    for (const each of timers.values()) if (!timer || each.at < timer.at) timer = each;
    const frameAt = callbacks.size ? lastFrameAt + self.frameGap : Infinity;
    const at = Math.min(frameAt, timer?.at ?? Infinity);
    const toAnimationEnd = at - self.now() > LONG_LEAP_MS ? self.toAnimationEnd() : Infinity;
    const leap = Math.min(Math.min(at, self.leapsUntil) - self.now(), toAnimationEnd);
    // A page that has just given up may have an error on its way, which should bear the time at which it arose.
    if (at === Infinity && !wasIdle) heldUntil = Math.max(heldUntil, realNow() + 5 * POLL_MS);
    wasIdle = at === Infinity;
    if (leap > 0 && !isWaiting()) {
      self.gained += leap;
      // The browser tells the page of an animation's end in its next real frame.
      if (leap === toAnimationEnd) heldUntil = realNow() + 3 * POLL_MS;
      self.onLeap(leap);
    }
    const wait = at - self.now();
    if (wait > 0.5) return void later(step, Math.min(wait, POLL_MS));
    if (at === frameAt) runFrame(self.now());
    else runTimer(timer);
    channel.port2.postMessage(null);
  }

  // From here on the callbacks are ours to call. The clock leaps until it reads `leapsUntil`.
  self.drive = () => {
    if (self.driven) return;
    self.driven = true;
    if (self.company) heldUntil = realNow() + STREAM_WAIT_MS;
    for (const timer of timers.values()) forget(timer.handle);
    channel.port2.postMessage(null);
  };
  return self;
})();
