// Pearl Rush's picture, shared by the player page, the live view and the replay viewer, and its controls.
"use strict";

const Game = (() => {
  const TAU = 2 * Math.PI;
  // From a cell's centre to its corner, on a canvas 1000 units square.
  const CELL = 61;
  const MOVES = { stay: [0, 0], n: [0, -1], ne: [1, -1], se: [1, 0], s: [0, 1], sw: [-1, 1], nw: [-1, 0] };
  const KEYS = { " ": "stay", w: "n", e: "ne", d: "se", s: "s", a: "sw", q: "nw" };
  const DEPTHS = ["#48c9c0", "#2fb0b8", "#2294ab", "#1b7799", "#175e85"];
  const INK = "#08131f";
  // The part of a turn's animation spent sailing. What the move led to is shown in the rest.
  const SAILING = 0.6;

  const centre = ([q, r]) => [500 + CELL * 1.5 * q, 500 + CELL * Math.sqrt(3) * (r + q / 2)];
  const ring = ([q, r]) => Math.max(Math.abs(q), Math.abs(r), Math.abs(q + r));
  const same = (a, b) => a[0] === b[0] && a[1] === b[1];
  const ease = (t) => (t >= 1 ? 1 : t * t * (3 - 2 * t));
  // Steady variety between cells, from 0 to 1.
  const grain = ([q, r], salt = 0) => Math.abs(Math.sin(q * 12.99 + r * 78.23 + salt * 37.7) * 437.58) % 1;
  const destination = (view, move) => MOVES[move].map((step, axis) => view.boats[view.you].at[axis] + step);

  function at(ctx, [x, y], paint) {
    ctx.save();
    ctx.translate(x, y);
    paint();
    ctx.restore();
  }

  function fill(ctx, color, path) {
    ctx.fillStyle = color;
    ctx.fill(typeof path === "string" ? new Path2D(path) : path);
  }

  function stroke(ctx, color, width, path) {
    Object.assign(ctx, { strokeStyle: color, lineWidth: width, lineCap: "round", lineJoin: "round" });
    ctx.stroke(typeof path === "string" ? new Path2D(path) : path);
  }

  function oval(x, y, width, height = width) {
    const path = new Path2D();
    path.ellipse(x, y, width, height, 0, 0, TAU);
    return path;
  }

  function hexagon(size) {
    const path = new Path2D();
    for (let i = 0; i < 6; i++) path.lineTo(size * Math.cos((i * TAU) / 6), size * Math.sin((i * TAU) / 6));
    path.closePath();
    return path;
  }

  function label(ctx, text, x, y, size, color, outline) {
    ctx.font = `800 ${size}px system-ui, "Liberation Sans", sans-serif`;
    Object.assign(ctx, { textAlign: "center", fillStyle: color, lineJoin: "round", lineWidth: size / 4 });
    if (outline) {
      ctx.strokeStyle = outline;
      ctx.strokeText(text, x, y + size * 0.35);
    }
    ctx.fillText(text, x, y + size * 0.35);
  }

  function drawWater(ctx, radius, clock) {
    const cells = [];
    for (let q = -radius; q <= radius; q++) {
      for (let r = -radius; r <= radius; r++) if (ring([q, r]) <= radius) cells.push([q, r]);
    }
    const [rim, tile] = [hexagon(CELL + 11), hexagon(CELL - 2)];
    for (const cell of cells) at(ctx, centre(cell), () => fill(ctx, "#11456a", rim));
    for (const cell of cells) {
      at(ctx, centre(cell), () => {
        const swell = Math.sin(clock * 1.3 + grain(cell) * TAU);
        fill(ctx, DEPTHS[Math.min(ring(cell), DEPTHS.length - 1)], tile);
        if (grain(cell, 1) < 0.45) return;
        ctx.translate(swell * 6 - 14, grain(cell, 2) * 50 - 25);
        stroke(ctx, `rgba(255,255,255,${0.16 + swell * 0.12})`, 3, "M0 0q7 7 14 0q7 7 14 0");
      });
    }
  }

  function drawIsland(ctx, cell, clock) {
    if (grain(cell, 3) < 0.5) ctx.scale(-1, 1);
    const shore = "M-44 12C-50-14-22-28 0-26C26-30 50-10 45 14C40 36 12 38-4 36C-24 38-40 30-44 12Z";
    stroke(ctx, "rgba(190,255,245,0.4)", 12 + 3 * Math.sin(clock * 1.5 + grain(cell) * TAU), shore);
    fill(ctx, "#efd9a2", shore);
    fill(ctx, "#72b865", oval(2, 3, 30, 18));
    if (grain(cell, 4) < 0.35) {
      fill(ctx, "#64748a", "M-24 12L-8-34L4-14L13-24L28 12Q2 22-24 12Z");
      fill(ctx, "#95a5b8", "M-24 12L-8-34L-4 17Q-15 16-24 12Z");
      return;
    }
    stroke(ctx, "#86562f", 7, "M-4 8Q-6-14 4-30");
    ctx.translate(4, -30);
    ctx.rotate(0.08 * Math.sin(clock * 1.7 + grain(cell) * TAU));
    fill(ctx, "#1d7a45", "M0 0Q-24-10-30 16Q-16 2 0 0Q26-8 29 18Q16 3 0 0Z");
    fill(ctx, "#3aa857", "M0 0Q-14-22-33-8Q-16-7 0 0Q16-22 34-6Q17-7 0 0Q-8-16 4-24Q8-12 0 0Z");
  }

  function drawHarbour(ctx) {
    fill(ctx, "#7a4f2c", hexagon(CELL - 2));
    fill(ctx, "#dcb273", hexagon(CELL - 9));
    stroke(ctx, "rgba(122,79,44,0.3)", 2, "M-34-28H34M-45-9H45M-45 9H45M-34 28H34");
    stroke(ctx, "#5a3719", 6, oval(0, -23, 7));
    stroke(ctx, "#5a3719", 6, "M0-16V28M-12-6H12M-24 8Q-20 28 0 28Q20 28 24 8");
  }

  function drawBed(ctx, bed, colors) {
    const shell = "M0 22L-31-2Q-36-18-22-21Q-18-34-6-29Q0-35 6-29Q18-34 22-21Q36-18 31-2Z";
    if (bed.pearls === null) {
      fill(ctx, "rgba(8,19,31,0.25)", oval(0, 22, 26, 7));
      fill(ctx, "#a9b4d6", shell);
      stroke(ctx, "#8490ba", 2.5, "M0 20L-21-19M0 20L-7-27M0 20L7-27M0 20L21-19");
      label(ctx, "?", 0, -5, 32, "#2b3563", "#a9b4d6");
      return;
    }
    const size = 17 + bed.pearls * 1.1;
    if (bed.pearls >= 6) fill(ctx, "rgba(255,238,170,0.3)", oval(0, -2, 46));
    fill(ctx, "#e9a3b4", shell);
    fill(ctx, "#c97b95", oval(0, 15, 30, 12));
    const sheen = ctx.createRadialGradient(-size / 3, -size / 2, 2, 0, 0, size);
    sheen.addColorStop(0, "#ffffff");
    sheen.addColorStop(1, bed.pearls >= 6 ? "#ffdf8e" : "#dfe3f5");
    fill(ctx, sheen, oval(0, -1, size));
    label(ctx, bed.pearls, 0, -1, size * 1.45, "#3c2f57");
    // Only the replay says who knew.
    bed.known_to?.forEach((seat, index, all) => {
      const dot = oval((index - (all.length - 1) / 2) * 15, 37, 6);
      stroke(ctx, INK, 3, dot);
      fill(ctx, colors[seat], dot);
    });
  }

  // Where a boat lies and how large it is drawn: boats that share a cell huddle around its centre.
  function berth(view, seat) {
    const cell = view.boats[seat].at;
    const huddle = view.boats.flatMap((boat, other) => (same(boat.at, cell) ? [other] : []));
    const [x, y] = centre(cell);
    if (huddle.length === 1) return [x, y, 1.12];
    const angle = (TAU * huddle.indexOf(seat)) / huddle.length + Math.PI;
    const spread = 18 + 7 * huddle.length;
    return [x + spread * Math.cos(angle), y + spread * Math.sin(angle), 0.88];
  }

  function drawBoat(ctx, { view, previous, progress, clock, colors, seat: viewer }, seat) {
    const [from, to] = [berth(previous, seat), berth(view, seat)];
    const sailed = ease(progress / SAILING);
    const [x, y, scale] = from.map((start, axis) => start + (to[axis] - start) * sailed);
    if (!same(previous.boats[seat].at, view.boats[seat].at)) {
      stroke(ctx, `rgba(255,255,255,${0.45 * (1 - progress)})`, 20, `M${from[0]} ${from[1] + 22}L${x} ${y + 22}`);
    }
    at(ctx, [x, y], () => {
      ctx.scale(scale, scale);
      fill(ctx, "rgba(8,19,31,0.3)", oval(0, 33, 38, 9));
      if (seat === viewer) stroke(ctx, "#ffffff", 4, oval(0, 31, 45, 13));
      ctx.rotate(0.06 * Math.sin(clock * 2.4 + seat * 2));
      const [sail, jib] = ["M-6-54Q38-26 32 8H-6Z", "M-13-40L-34 8H-13Z"];
      const hull = "M-39 14H39Q32 35 18 35H-20Q-33 35-39 14Z";
      stroke(ctx, INK, 7, sail + jib + hull);
      fill(ctx, colors[seat], sail);
      fill(ctx, "#fff8ea", jib);
      fill(ctx, "#5a3719", hull);
      stroke(ctx, colors[seat], 5, "M-36 16H36");
      label(ctx, seat, 10, -11, 30, INK);
      const { cargo } = (progress < SAILING ? previous : view).boats[seat];
      if (!cargo) return;
      stroke(ctx, INK, 6, oval(30, 30, 18));
      fill(ctx, cargo === view.hold ? "#ffdf8e" : "#ffffff", oval(30, 30, 18));
      label(ctx, cargo, 30, 30, 24, "#3c2f57");
    });
  }

  // `age` runs from 0 to 1 as the event appears.
  function drawEvent(ctx, view, colors, age, { kind, seat, pearls }) {
    const [x, y] = berth(view, seat);
    const color = { dive: "#ffffff", bank: colors[seat], raid: pearls < 0 ? "#ff8d7d" : "#ffe9a8" }[kind];
    at(ctx, centre(view.boats[seat].at), () => {
      ctx.globalAlpha = 1 - age;
      stroke(ctx, color, kind === "dive" ? 5 : 12, oval(0, 0, 45 + 50 * age));
    });
    const [middle, top] = [centre(view.boats[seat].at)[0], Math.max(26, y - 62 - 18 * age)];
    label(ctx, pearls < 0 ? `−${-pearls}` : `+${pearls}`, x + (x - middle) * 0.3, top, 42, color, INK);
    if (kind === "raid") label(ctx, "RAID!", middle, Math.min(980, y + 62), 30, "#ffe9a8", INK);
  }

  function drawChoices(ctx, view, color) {
    for (const [key, move] of Object.entries(KEYS)) {
      if (move === "stay" || !view.moves.includes(move)) continue;
      at(ctx, centre(destination(view, move)), () => {
        stroke(ctx, color, 4, hexagon(CELL - 7));
        label(ctx, key.toUpperCase(), -38, 0, 22, "#ffffff", INK);
      });
    }
  }

  return {
    title: "Pearl Rush",
    about: "Gather pearls and bank them at the harbour. Boats that meet at sea split their cargo evenly. "
      + "Each captain knows only some of the beds; in a replay, dots show who knew.",
    controls: "Click a marked cell or press its key. Click your boat or press Space to stay.",
    secondsPerTurn: 0.7,
    landsAt: SAILING,

    // Paints a canvas 1000 units square. `scene` holds `view` and `previous` (an observation, a public view or a
    // replay view), `progress` from one to the other (0 to 1), `clock` (seconds), each seat's `names` and `colors`,
    // the viewer's own `seat` (or null), and `canAct`.
    draw(ctx, scene) {
      const { view, previous, progress, clock, colors } = scene;
      const landed = progress >= SAILING;
      drawWater(ctx, view.radius, clock);
      at(ctx, centre([0, 0]), () => drawHarbour(ctx));
      for (const cell of view.islands) at(ctx, centre(cell), () => drawIsland(ctx, cell, clock));
      for (const bed of (landed ? view : previous).beds) {
        const fresh = !previous.beds.some((old) => same(old.at, bed.at));
        const size = fresh ? ease((progress - SAILING) / (1 - SAILING)) : 1;
        at(ctx, centre(bed.at), () => {
          ctx.scale(size, size);
          drawBed(ctx, bed, colors);
        });
      }
      if (scene.canAct) drawChoices(ctx, view, colors[scene.seat]);
      const backToFront = [...view.boats.keys()].sort((a, b) => berth(view, a)[1] - berth(view, b)[1]);
      for (const seat of backToFront) drawBoat(ctx, scene, seat);
      // Last turn's labels fade while the boats sail, which leaves time to read them.
      const [told, age] = landed ? [view, (progress - SAILING) / (1 - SAILING)] : [previous, 1];
      ctx.globalAlpha = landed ? 1 : 1 - ease(progress / SAILING);
      for (const event of told.events) drawEvent(ctx, told, colors, age, event);
      ctx.globalAlpha = 1;
      label(ctx, view.turns_left, 905, 52, 56, view.turns_left <= 5 ? "#ffd24d" : "#eef5fa");
      label(ctx, view.turns_left === 1 ? "turn left" : "turns left", 905, 100, 26, "#9db3c4");
    },

    // The line under a seat's name.
    seatNote: (view, seat) => `${view.boats[seat].cargo} of ${view.hold} aboard`,

    // These two return the action for an observation, or undefined to do nothing.
    actionForClick(view, x, y) {
      return view.moves.find((move) => {
        const [cellX, cellY] = centre(destination(view, move));
        return Math.hypot(x - cellX, y - cellY) < (CELL * Math.sqrt(3)) / 2;
      });
    },
    actionForKey: (view, key) => view.moves.find((move) => move === KEYS[key.toLowerCase()]),
  };
})();
