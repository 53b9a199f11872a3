// The player page and the live view: follow one socket and, from a seat, turn clicks and keys into actions.
"use strict";

(() => {
  const REPLACED = 4000;
  const CONNECT_ATTEMPTS = 8;
  const route = document.body.dataset.route;
  const seated = route === "player";
  const stage = new Stage(seated ? "Playing" : "Live");
  const status = document.getElementById("status");
  const deadline = document.getElementById("deadline");
  // Scripted players outrun the eye, so the live view queues frames. A player always sees the newest.
  const queue = [];
  let socket, frame, previous, shownAt, asked, ended;
  let failures = 0;

  function socketUrl() {
    const page = new URL(location.href);
    const address = page.searchParams.get("address");
    // Relative to /client/..., which keeps whatever prefix a proxy put in front.
    const url = new URL(address || `../${route}${page.search}`, page);
    for (const name of seated ? ["slot", "token"] : []) {
      const value = page.searchParams.get(name);
      if (value !== null && !url.searchParams.has(name)) url.searchParams.set(name, value);
    }
    url.hash = "";
    return url.href.replace(/^http/, "ws");
  }

  function connect() {
    try {
      socket = new WebSocket(socketUrl());
    } catch {
      stage.fail("Error: cannot connect", "The address in this link is not a WebSocket URL.");
      return;
    }
    socket.addEventListener("message", (event) => {
      failures = 0;
      receive(JSON.parse(event.data));
    });
    socket.addEventListener("close", (event) => {
      setAsked(null);
      if (ended) return;
      if (event.code === REPLACED) {
        stage.fail("This seat was opened elsewhere", "Reload the page to take it back.");
      } else if (++failures >= CONNECT_ATTEMPTS) {
        const hint = seated ? "It has stopped, or this link's slot and token are wrong." : "It may have stopped.";
        stage.fail("Error: cannot reach the game", hint);
      } else {
        status.textContent = "Connecting…";
        setTimeout(connect, 100 * failures);
      }
    });
  }

  function receive(message) {
    if (message.type === "welcome") {
      stage.setSeats(message.names, message.slot);
      status.textContent = "Waiting for the other players…";
    } else if (message.type === "error") {
      status.textContent = `Refused: ${message.message}`;
    } else {
      ended = message.type === "final";
      if (!stage.names.length) stage.setSeats(message.names);
      if (seated) advance(message);
      else queue.push(message);
    }
  }

  function advance(next) {
    previous = frame ?? next;
    frame = next;
    shownAt = performance.now();
    setAsked(frame.act ? frame : null);
    const during = seated ? "Waiting for the others…" : "In play";
    const texts = { waiting: "Waiting for players…", final: "The game is over", turn: during };
    status.textContent = frame.act ? "Your move" : texts[frame.type];
  }

  function setAsked(value) {
    asked = value;
    document.body.classList.toggle("asked", Boolean(asked));
  }

  function act(action) {
    if (action === undefined) return false;
    socket.send(JSON.stringify({ turn: asked.turn, action }));
    setAsked(null);
    status.textContent = "Sent. Waiting for the others…";
    return true;
  }

  function tick() {
    // The further behind the live view is, the faster it plays.
    const duration = (1000 * Game.secondsPerTurn) / Math.min(2.5, 1 + queue.length / 20);
    if (queue.length && (!frame || performance.now() - shownAt >= duration)) advance(queue.shift());
    if (frame) {
      const elapsed = performance.now() - shownAt;
      const progress = previous.turn === frame.turn ? 1 : Math.min(1, elapsed / duration);
      const over = frame.type === "final";
      stage.show({ frame, previous, progress, clock: performance.now() / 1000, over, canAct: Boolean(asked) });
      deadline.style.setProperty("--share", asked ? Math.max(0, 1 - elapsed / 1000 / asked.seconds) : 0);
    }
    requestAnimationFrame(tick);
  }

  if (seated) stage.help.textContent = `${Game.controls} ${Game.about}`;
  stage.canvas.addEventListener("click", (event) => {
    if (asked) act(Game.actionForClick(asked.view, ...stage.locate(event)));
  });
  document.addEventListener("keydown", (event) => {
    if (!asked || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    if (act(Game.actionForKey(asked.view, event.key))) event.preventDefault();
  });
  connect();
  requestAnimationFrame(tick);
})();
