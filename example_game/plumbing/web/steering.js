// What a person holds in a game on a clock: keys, and a finger or the mouse on the board. `Game.steer` reads it.
"use strict";

class Steering {
  // By place on the keyboard, so that WASD is the same four keys in any layout.
  static KEYS = {
    left: ["ArrowLeft", "KeyA"],
    right: ["ArrowRight", "KeyD"],
    up: ["ArrowUp", "KeyW"],
    down: ["ArrowDown", "KeyS"],
  };
  static SCROLLING = /^(Arrow|Space$)/;
  // The joystick's radius, in screen pixels, because a thumb is the same size on any board.
  static STICK = 36;

  constructor(stage, onChange) {
    this.stage = stage;
    this.onChange = onChange;
    this.keys = new Set();
    this.drag = null;
    document.body.classList.add("steered");
    this.listenToKeys();
    this.listenToPointer(stage.canvas);
    // A key that is let go in another window is never heard of here.
    window.addEventListener("blur", () => this.release());
    document.addEventListener("visibilitychange", () => this.release());
  }

  listenToKeys() {
    document.addEventListener("keydown", (event) => {
      // Shortcuts and typing are not steering, and macOS sends no `keyup` while Command is down.
      const typing = event.target.closest?.("input, textarea, select");
      if (typing || event.ctrlKey || event.metaKey || event.altKey) return this.release();
      if (Steering.SCROLLING.test(event.code)) event.preventDefault();
      this.keys.add(event.code);
      this.onChange();
    });
    document.addEventListener("keyup", (event) => {
      this.keys.delete(event.code);
      this.onChange();
    });
  }

  listenToPointer(canvas) {
    // A long press would open a menu.
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      const at = this.stage.locate(event);
      this.drag = { id: event.pointerId, from: at, to: at };
      this.onChange();
    });
    canvas.addEventListener("pointermove", (event) => {
      if (event.pointerId !== this.drag?.id) return;
      const [to, from] = [this.stage.locate(event), this.drag.from];
      // The middle of the stick trails the finger, so that turning back takes only a short move.
      const share = Math.min(1, this.stickRadius() / Math.hypot(to[0] - from[0], to[1] - from[1]));
      Object.assign(this.drag, { to, from: to.map((end, axis) => end + (from[axis] - end) * share) });
      this.onChange();
    });
    canvas.addEventListener("lostpointercapture", (event) => {
      if (event.pointerId === this.drag?.id) this.drag = null;
      this.onChange();
    });
  }

  release() {
    this.keys.clear();
    this.drag = null;
    this.onChange();
  }

  stickRadius() {
    return (Steering.STICK * Stage.SIZE) / this.stage.canvas.clientWidth;
  }

  input() {
    const down = (way) => Steering.KEYS[way].some((code) => this.keys.has(code));
    const [x, y] = this.drag ? this.tilt() : [down("right") - down("left"), down("down") - down("up")];
    return { x, y, keys: new Set(this.keys), pointer: this.drag?.to ?? null };
  }

  // The nearest of eight directions, or none near the middle.
  tilt() {
    const lean = this.drag.to.map((end, axis) => end - this.drag.from[axis]);
    const length = Math.hypot(...lean);
    if (length < this.stickRadius() / 3) return [0, 0];
    return lean.map((part) => (Math.abs(part) > length * Math.sin(Math.PI / 8) ? Math.sign(part) : 0));
  }

  // Paints the joystick over the game's picture.
  draw() {
    if (!this.drag) return;
    const ctx = this.stage.canvas.getContext("2d");
    const scale = this.stage.canvas.width / Stage.SIZE;
    for (const [[x, y], size] of [[this.drag.from, 1.3], [this.drag.to, 0.5]]) {
      ctx.beginPath();
      ctx.arc(x * scale, y * scale, size * this.stickRadius() * scale, 0, 2 * Math.PI);
      ctx.fillStyle = "#ffffff24";
      ctx.fill();
    }
  }
}
