// Conveniences only: with no script, the page still shows everything.
function reveal(hash) {
  const target = document.getElementById(decodeURIComponent(hash.slice(1)));
  for (let box = target?.closest("details"); box; box = box.parentElement.closest("details")) box.open = true;
  target?.scrollIntoView();
}

async function copy(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  const copied = await navigator.clipboard?.writeText(command.textContent).then(() => true, () => false);
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function enlarge({ src, alt }) {
  Object.assign(dialog.querySelector("img"), { src, alt });
  dialog.showModal();
}

const dialog = document.querySelector("dialog");
document.querySelectorAll(".copy").forEach((button) => (button.hidden = false));
addEventListener("click", ({ target }) => {
  if (target.closest("dialog")) dialog.close();
  else if (target.closest(".copy")) copy(target);
  else if (target.closest(".shot")) enlarge(target.closest(".shot").firstElementChild);
  else if (target.closest("a[href^='#']")) reveal(target.closest("a").hash);
});
reveal(location.hash);
