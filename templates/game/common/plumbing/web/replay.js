// The static replay viewer: fetch, check, play in a loop, and tell the embedding page how it went.
"use strict";

(() => {
  const FORMAT = 1;
  const TURNS_HELD_AT_THE_END = 4;

  function tellHost(message) {
    if (window.parent !== window) window.parent.postMessage({ src: "coworld-replay", ...message }, "*");
  }

  async function download() {
    const url = [location.hash, location.search]
      .map((part) => new URLSearchParams(part.slice(1)).get("replay"))
      .find(Boolean);
    if (!url) throw new Error("No replay was named. Add #replay=URL to this page's address.");
    const response = await fetch(url);
    if (!response.ok) throw new Error(`The replay's server answered HTTP ${response.status}.`);
    return response.blob();
  }

  async function decode(blob) {
    // The platform serves gzip with no header or suffix that says so.
    const [first, second] = new Uint8Array(await blob.slice(0, 2).arrayBuffer());
    const gzipped = first === 0x1f && second === 0x8b;
    const stream = gzipped ? blob.stream().pipeThrough(new DecompressionStream("gzip")) : blob.stream();
    const replay = await new Response(stream).json().catch(() => null);
    const whole = (frame) => frame?.view && frame.scores?.length === replay.names.length;
    if (replay?.format > FORMAT) throw new Error(`Its format, ${replay.format}, is newer than this viewer.`);
    if (!Array.isArray(replay?.names) || !Array.isArray(replay.frames) || !whole(replay.frames[0])
        || !replay.frames.every(whole)) {
      throw new Error("The file is corrupt, or is not a replay of this game.");
    }
    return replay;
  }

  function play({ names, frames }) {
    const [button, seek, speed] = ["play", "seek", "speed"].map((id) => document.getElementById(id));
    const last = frames.length - 1;
    // In turns. Everything drawn follows from it, so a paused picture is perfectly still.
    let position = 0;
    let playing = true;
    let then = null;

    function paint() {
      const index = Math.min(last, Math.ceil(position));
      seek.value = index;
      stage.show({
        frame: frames[index],
        previous: frames[Math.max(0, index - 1)],
        progress: Math.min(1, position - index + 1),
        clock: position * Game.secondsPerTurn,
        over: index === last,
        lastTurn: last,
      });
    }

    function tick(now) {
      if (playing) {
        // A hidden tab gets no ticks, and should resume where it was.
        const seconds = Math.min(0.25, (now - (then ?? now)) / 1000);
        position = (position + (seconds * speed.value) / Game.secondsPerTurn) % (last + TURNS_HELD_AT_THE_END);
      }
      then = now;
      try {
        paint();
        requestAnimationFrame(tick);
      } catch (error) {
        fail(error);
      }
    }

    function setPlaying(value) {
      playing = value;
      button.textContent = playing ? "Pause" : "Play";
    }

    function jumpTo(turn) {
      position = Math.max(0, Math.min(last, turn));
      setPlaying(false);
    }

    seek.max = last;
    seek.addEventListener("input", () => jumpTo(Number(seek.value)));
    button.addEventListener("click", () => setPlaying(!playing));
    document.addEventListener("keydown", (event) => {
      // A focused control handles its own keys.
      if (event.target !== document.body) return;
      if (event.key === " ") setPlaying(!playing);
      else if (event.key === "ArrowLeft") jumpTo(Number(seek.value) - 1);
      else if (event.key === "ArrowRight") jumpTo(Number(seek.value) + 1);
      else return;
      event.preventDefault();
    });
    stage.setSeats(names);
    setPlaying(true);
    // Painted now, because a frame that is off screen gets no animation ticks.
    paint();
    setTimeout(() => tellHost({ type: "ready" }), 0);
    requestAnimationFrame(tick);
  }

  function fail(error) {
    stage.fail("Error: this replay cannot be shown", error.message);
    tellHost({ type: "error", message: error.message });
  }

  tellHost({ type: "loading" });
  const stage = new Stage("Replay");
  window.addEventListener("hashchange", () => location.reload());
  download().then(decode).then(play).catch(fail);
})();
