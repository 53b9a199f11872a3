// A seat's text box and buttons, for a game whose draw.js has `textBox` or `choices`.
"use strict";

class Composer {
  // `act` sends an action, and says whether there was one to send.
  constructor(stage, act) {
    this.stage = stage;
    this.act = act;
    const footer = document.querySelector("footer");
    this.choices = Stage.add(footer, "div", "choices");
    this.form = Stage.add(footer, "form", "composer");
    this.box = Stage.add(this.form, "input");
    Object.assign(this.box, { type: "text", autocomplete: "off", enterKeyHint: "send" });
    this.box.setAttribute("aria-label", "Message");
    this.button = Stage.add(this.form, "button");
    this.button.textContent = "Send";
    this.form.hidden = true;
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      const text = this.box.value;
      if (!this.asked || !text.trim()) return;
      const { view, turn } = this.asked;
      if (act(Game.actionForText ? Game.actionForText(view, text) : text)) this.sent = { turn, text };
    });
  }

  // The box stays open between a seat's turns, so that a person can write ahead.
  show(frame, asked) {
    this.asked = asked;
    // The text is cleared only once the game has moved on without refusing it.
    if (this.sent && (frame.turn !== this.sent.turn || frame.type === "final")) {
      if (this.box.value === this.sent.text) this.box.value = "";
      this.sent = null;
    }
    const hint = frame?.type === "turn" && Game.textBox?.(frame.view);
    this.form.hidden = !hint;
    this.box.placeholder = hint || "";
    this.button.disabled = !asked;
    // On a phone, focus would raise the keyboard over the chat.
    if (hint && asked && matchMedia("(pointer: fine)").matches) this.box.focus({ preventScroll: true });
    this.choices.replaceChildren();
    for (const { label, action } of (asked && Game.choices?.(asked.view)) || []) {
      const button = Stage.add(this.choices, "button");
      this.stage.addText(button, label);
      button.addEventListener("click", () => this.asked && this.act(action));
    }
  }

  keepText() {
    this.sent = null;
  }
}
