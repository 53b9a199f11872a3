// The chat panel, for a game whose draw.js has `chatLines`. Seats write the text, so it only ever becomes text nodes.
"use strict";

class Chat {
  constructor(page, stage) {
    this.stage = stage;
    this.panel = Stage.add(page, "ol", "chat");
    this.panel.setAttribute("role", "log");
    this.panel.setAttribute("aria-label", "Chat");
    this.panel.tabIndex = 0;
    this.shown = [];
    // A reader who has scrolled up is left there, until they scroll back down.
    this.following = true;
    this.lastTop = 0;
    this.panel.addEventListener("scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = this.panel;
      if (scrollHeight - scrollTop - clientHeight < 24) this.following = true;
      else if (scrollTop < this.lastTop) this.following = false;
      this.lastTop = scrollTop;
    });
    new ResizeObserver(() => this.follow()).observe(this.panel);
    document.body.classList.add("chatty");
  }

  // `lines` is the whole chat at one moment. Lines that are there already stay, and so does a selection in them.
  show(lines) {
    const keys = lines.map((line) => JSON.stringify(line));
    let kept = 0;
    while (kept < keys.length && keys[kept] === this.shown[kept]) kept++;
    // The replay went back.
    if (keys.length < this.shown.length) this.following = true;
    while (this.panel.children.length > kept) this.panel.lastChild.remove();
    lines.slice(kept).forEach((line) => this.addLine(line));
    this.shown = keys;
    this.follow();
  }

  follow() {
    if (!this.following) return;
    this.panel.scrollTop = this.panel.scrollHeight;
    this.lastTop = this.panel.scrollTop;
  }

  addLine({ seat, text, note, secret }) {
    const spoken = Number.isInteger(seat);
    const line = Stage.add(this.panel, "li", spoken ? "speech" : "narration");
    line.classList.toggle("secret", Boolean(secret));
    if (spoken) {
      line.style.setProperty("--seat", this.stage.colors[seat]);
      const speaker = Stage.add(line, "span", "speaker");
      this.stage.addMention(speaker, seat);
      if (note) Stage.add(speaker, "small").textContent = note;
    }
    const words = Stage.add(line, "p");
    words.dir = "auto";
    this.stage.addText(words, text);
  }
}
