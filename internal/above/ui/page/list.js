import { byId, count, el, fill, href, pill, rank, say, short } from "./dom.js";

const list = byId("units"), search = byId("search"), rows = new Map();
let units = [], filter = "";

function row(u) {
  const revision = u.attemptedRevision && u.attemptedRevision !== u.appliedRevision ? `→ ${short(u.attemptedRevision)}` : short(u.appliedRevision);
  return el("a", { href: href(u.name), "data-key": u.name }, el("strong", {}, u.name), el("span", {}, pill(u.state)), el("span", {}, pill(u.health)),
    el("code", {}, revision), el("span", { class: "quiet note", title: u.message ?? "" }, u.message ?? count(u.objects, "object")));
}

function drawFilters() {
  const counts = new Map();
  for (const u of units) for (const word of [u.state, u.health]) if (word && word !== "Healthy") counts.set(word, (counts.get(word) ?? 0) + 1);
  if (!counts.has(filter)) filter = "";
  fill(byId("filters"), [filter, ...counts], () => [...counts].map(([word, n]) => {
    const button = el("button", { "aria-pressed": word === filter, "data-key": word }, `${word} ${n}`);
    button.onclick = () => { filter = word === filter ? "" : word; draw(); };
    return button;
  }));
}

// Rows are kept and moved, so that an update costs little and takes nobody's focus.
function draw() {
  drawFilters();
  const words = search.value.toLowerCase().split(/\s+/), focused = document.activeElement;
  let shown = 0, next = list.firstChild;
  for (const u of units) {
    const item = rows.get(u.name) ?? rows.set(u.name, el("li")).get(u.name);
    fill(item, u, row);
    const text = `${u.name} ${u.state} ${u.health} ${u.message ?? ""}`.toLowerCase();
    item.hidden = !words.every(word => text.includes(word)) || filter !== "" && filter !== u.state && filter !== u.health;
    shown += !item.hidden;
    if (item === next) next = next.nextSibling;
    else list.insertBefore(item, next);
  }
  if (list.contains(focused) && focused !== document.activeElement) focused.focus({ preventScroll: true });
  byId("tools").hidden = units.length === 0;
  say(byId("count"), units.length === 0 ? "" : shown === units.length ? String(shown) : `${shown} of ${units.length}`);
  say(byId("none"), shown > 0 ? "" : units.length > 0 ? "No unit matches." : "There are no units yet. They appear once the agent has read a commit.");
}

export function showUnits(all) {
  units = all.toSorted((a, b) => rank(a) - rank(b));
  const names = new Set(all.map(u => u.name));
  for (const [name, item] of rows) if (!names.has(name)) { item.remove(); rows.delete(name); }
  draw();
}

search.oninput = draw;
document.addEventListener("keydown", event => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key], inSearch = event.target === search;
  if (byId("detail").open || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/" && !inSearch) {
    search.focus();
  } else if (step && (inSearch || list.contains(event.target)) || event.key === "Enter" && inSearch) {
    const links = [...list.querySelectorAll("li:not([hidden]) a")], at = links.indexOf(event.target);
    if (step) (links[Math.min(at + step, links.length - 1)] ?? search).focus();
    else links[0]?.click();
  } else {
    return;
  }
  event.preventDefault();
});
