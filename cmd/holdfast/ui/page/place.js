// The address holds the search, the filter and the open unit, so that a reload or a shared link shows the same.

export function setting(name) {
  return new URLSearchParams(location.search).get(name) ?? "";
}

export function keepSetting(name, value) {
  const url = new URL(location);
  if (value) url.searchParams.set(name, value);
  else url.searchParams.delete(name);
  history.replaceState(history.state, "", url);
}

export function openUnit() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return "";
  }
}

let moved = () => {};

export function onMove(listener) {
  moved = listener;
  window.onhashchange = listener;
}

// An open panel is one step in the browser's history, however many of its links are followed.
function open(hash) {
  if (openUnit()) history.replaceState(history.state, "", hash);
  else history.pushState({ isPanel: true }, "", hash);
  moved();
}

export function leaveUnit() {
  if (!openUnit()) return;
  if (history.state?.isPanel) return history.back();
  history.replaceState(null, "", location.pathname + location.search);
  moved();
}

document.addEventListener("click", event => {
  const hash = event.target.closest("a")?.getAttribute("href");
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
  if (!hash?.startsWith("#") || opensElsewhere) return;
  event.preventDefault();
  open(hash);
});
