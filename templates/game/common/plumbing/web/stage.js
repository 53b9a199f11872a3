// What all three pages share: the layout, the scoreboard and the canvas that `Game.draw` paints.
"use strict";

class Stage {
  // The canvas is this many units square, whatever its size on screen.
  static SIZE = 1000;
  static COLORS = ["#ff7a66", "#ffd24d", "#b79bff", "#7fe58a", "#ff8fd0", "#66c2ff", "#ffab52", "#e3e8ef"];

  constructor(label) {
    document.title = `${Game.title} · ${label}`;
    const page = Stage.add(document.body, "main");
    const header = Stage.add(page, "header");
    Stage.add(header, "h1").textContent = Game.title;
    Stage.add(header, "span", "badge").textContent = label;
    this.turn = Stage.add(header, "span", "turn");
    this.board = Stage.add(page, "div", "board");
    this.canvas = Stage.add(this.board, "canvas");
    this.canvas.setAttribute("role", "img");
    this.canvas.setAttribute("aria-label", `${Game.title} board`);
    this.list = Stage.add(page, "ol", "seats");
    Stage.add(page, "footer").append(document.getElementById("controls").content);
    this.help = Stage.add(page, "p", "help");
    this.help.textContent = Game.about;
    this.names = [];
    this.colors = [];
    this.cards = [];
    this.seat = null;
  }

  static add(parent, tag, className) {
    const element = parent.appendChild(document.createElement(tag));
    if (className) element.className = className;
    return element;
  }

  // Players choose their names, so names only ever go into `textContent`.
  setSeats(names, seat = null) {
    this.names = names;
    this.seat = seat;
    this.colors = names.map((_, slot) => Stage.COLORS[slot % Stage.COLORS.length]);
    this.list.replaceChildren();
    this.cards = names.map((name, slot) => {
      const card = Stage.add(this.list, "li");
      card.style.setProperty("--seat", this.colors[slot]);
      Stage.add(card, "span", "number").textContent = slot + 1;
      Stage.add(card, "bdi", "name").textContent = name;
      return { card, score: Stage.add(card, "span", "score"), note: Stage.add(card, "span", "note") };
    });
    this.described = null;
  }

  // Shows `frame`, `progress` (0 to 1) of the way from `previous`. `clock` is in seconds, for idle motion.
  show({ frame, previous, progress, clock, over, canAct = false, lastTurn }) {
    // Scores change when the move that earned them lands.
    const landed = progress >= 0.6;
    this.describe(landed ? frame : previous, over && landed, lastTurn);
    const side = Math.max(1, Math.round(Math.min(this.board.clientWidth, this.board.clientHeight)));
    const pixels = Math.round(side * window.devicePixelRatio);
    if (this.canvas.width !== pixels || this.canvas.height !== pixels) {
      this.canvas.width = this.canvas.height = pixels;
      this.canvas.style.width = this.canvas.style.height = `${side}px`;
    }
    const ctx = this.canvas.getContext("2d");
    ctx.clearRect(0, 0, pixels, pixels);
    ctx.save();
    ctx.scale(pixels / Stage.SIZE, pixels / Stage.SIZE);
    const { names, colors, seat } = this;
    Game.draw(ctx, { view: frame.view, previous: previous.view, progress, clock, names, colors, seat, canAct });
    ctx.restore();
  }

  describe(frame, over, lastTurn) {
    if (this.described?.frame === frame && this.described.over === over) return;
    this.described = { frame, over };
    this.turn.textContent = over ? "Final" : `Turn ${frame.turn}${lastTurn ? ` / ${lastTurn}` : ""}`;
    const best = Math.max(...frame.scores);
    const tied = frame.scores.filter((score) => score === best).length > 1;
    this.cards.forEach(({ card, score, note }, slot) => {
      const points = frame.scores[slot];
      const won = over && points === best;
      const missed = frame.fallbacks?.[slot];
      score.textContent = Number(points.toFixed(2));
      card.classList.toggle("winner", won);
      card.style.setProperty("--share", best > 0 ? Math.max(0, points / best) : 0);
      note.textContent = [
        slot === this.seat && "You",
        won ? (tied ? "★ Joint first" : "★ Winner") : Game.seatNote(frame.view, slot),
        missed && `${missed} missed`,
      ].filter(Boolean).join(" · ");
    });
  }

  // Where a pointer event falls, in canvas units.
  locate(event) {
    const box = this.canvas.getBoundingClientRect();
    const scale = Stage.SIZE / box.width;
    return [(event.clientX - box.left) * scale, (event.clientY - box.top) * scale];
  }

  fail(heading, detail) {
    this.board.querySelector(".error")?.remove();
    const box = Stage.add(this.board, "div", "error");
    box.setAttribute("role", "alert");
    Stage.add(box, "strong").textContent = heading;
    Stage.add(box, "span").textContent = detail;
    document.body.classList.add("failed");
  }
}
