// Only while `certify --watch` runs. A page opened from a file may fetch nothing, but it may load a script, so the
// watcher keeps its status in one. That script calls showStatus.
const banner = document.getElementById("following");
const placeKey = `place:${location.pathname}`;

function showStatus({ edition, note }) {
  if (edition && edition !== banner.dataset.edition && !dialog.open) {
    if (rememberPlace(edition)) return location.reload();
  }
  if (banner.textContent !== note) banner.textContent = note;
  banner.hidden = !note;
}

function askForStatus() {
  const script = document.createElement("script");
  script.src = `${banner.dataset.status}?${Date.now()}`;
  script.onload = script.onerror = ({ type }) => {
    if (type === "error") showStatus({ note: "Watching has ended. Later saves are not judged." });
    script.remove();
    setTimeout(askForStatus, 500);
  };
  document.head.append(script);
}

// Most boxes have no id, so each is known by its number within the nearest element that has one.
function boxes() {
  const counts = {};
  return [...document.querySelectorAll("details")].map((box) => {
    const home = box.closest("[id]").id;
    return [`${home} ${(counts[home] = (counts[home] ?? 0) + 1)}`, box];
  });
}

// False if a reload has been tried for this edition and did not bring it, as with a copy of the page.
function rememberPlace(edition) {
  const landmarks = [...document.querySelectorAll("main [id]")]
    .filter((element) => element.checkVisibility?.() ?? true)
    .map((element) => [element.id, element.getBoundingClientRect().top])
    .sort(([, one], [, other]) => Math.abs(one) - Math.abs(other));
  const open = Object.fromEntries(boxes().map(([key, box]) => [key, box.open]));
  try {
    if (JSON.parse(sessionStorage.getItem(placeKey))?.edition === edition) return false;
    sessionStorage.setItem(placeKey, JSON.stringify({ edition, open, landmarks: scrollY ? landmarks : [] }));
    history.scrollRestoration = "manual";
    history.replaceState(null, "", location.pathname);
  } catch {} // With no storage, the browser keeps the scroll position.
  return true;
}

// By the nearest landmark that is still there, since findings above it may have come or gone.
function returnToPlace() {
  const { edition, open, landmarks } = JSON.parse(sessionStorage.getItem(placeKey)) ?? {};
  if (!open) return;
  sessionStorage.setItem(placeKey, JSON.stringify({ edition }));
  history.scrollRestoration = "auto";
  for (const [key, box] of boxes()) box.open = open[key] ?? box.open;
  const [id, top] = landmarks.find(([id]) => document.getElementById(id)) ?? [];
  if (id) scrollBy(0, document.getElementById(id).getBoundingClientRect().top - top);
}

askForStatus();
addEventListener("load", returnToPlace);
