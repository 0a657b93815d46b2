import { byId, count, el, fill, href, pill, rank, say, short } from "./dom.js";
import { select } from "./graph.js";
import { keepSetting, setting } from "./place.js";

const list = byId("units"), search = byId("search"), rows = new Map();
let units = [], parents = new Map(), life = "Running", filter = setting("filter");

function revisionOf(u) {
  const isBehind = u.attemptedRevision && u.attemptedRevision !== u.appliedRevision;
  return isBehind ? `${short(u.appliedRevision) || "none"} → ${short(u.attemptedRevision)}` : short(u.appliedRevision);
}

// The arrow keys lead through the rows, so the list is one stop for the Tab key.
function row(u) {
  return el("a", { href: href(u.name), "data-key": u.name, tabindex: -1 }, el("span", {}, el("strong", {}, u.name), u.parent && el("small", { class: "quiet" }, `in ${u.parent}`)), el("span", {}, pill(u.state)), el("span", {}, pill(u.health)),
    el("code", {}, revisionOf(u)), el("span", { class: "quiet note", title: u.message ?? "" }, u.message ?? count(u.objects, "object")));
}

const plain = word => word?.replace(/^was |\?$/, "");

function drawFilters() {
  const counts = new Map(filter ? [[filter, 0]] : []);
  for (const word of units.flatMap(u => [plain(u.state), plain(u.health)])) {
    if (word && word !== "Healthy") counts.set(word, (counts.get(word) ?? 0) + 1);
  }
  const sorted = [...counts].sort(([a], [b]) => a.localeCompare(b));
  fill(byId("filters"), [filter, sorted], () => sorted.map(([word, n]) => {
    const button = el("button", { "aria-pressed": word === filter, "data-key": word }, `${word} ${n}`);
    button.onclick = () => {
      filter = word === filter ? "" : word;
      keepSetting("filter", filter);
      draw();
    };
    return button;
  }));
}

// A name that is typed whole comes first, and then those that begin so.
function closeness(u, typed) {
  if (u.name === typed) return 0;
  if (u.name.startsWith(typed)) return 1;
  return u.name.includes(typed) ? 2 : 3;
}

// Records are written one by one, so for a moment parents can form a cycle.
function ancestorsOf(u) {
  const names = [];
  for (let name = u.parent; name && !names.includes(name); name = parents.get(name)) names.push(name);
  return names;
}

function matches(u, words) {
  const text = `${u.name} ${ancestorsOf(u).join(" ")} ${u.state} ${u.health} ${u.message ?? ""}`.toLowerCase();
  const passesFilter = filter === "" || filter === plain(u.state) || filter === plain(u.health);
  return passesFilter && words.every(word => text.includes(word));
}

const links = () => [...list.querySelectorAll("li:not([hidden]) a")];

function whyEmpty() {
  if (units.length > 0) return "No unit matches.";
  return life === "Running" ? "There are no units yet. They appear once the agent has read a commit." : "No unit is known.";
}

// Rows are kept and moved, so that an update costs little and takes nobody's focus.
function draw() {
  drawFilters();
  const typed = search.value.trim().toLowerCase(), words = typed.split(/\s+/), focused = document.activeElement;
  let shown = 0, next = list.firstChild;
  for (const u of units.toSorted((a, b) => closeness(a, typed) - closeness(b, typed) || rank(a) - rank(b))) {
    const item = rows.get(u.name) ?? rows.set(u.name, el("li")).get(u.name);
    fill(item, u, row);
    item.hidden = !matches(u, words);
    shown += !item.hidden;
    if (item === next) next = next.nextSibling;
    else list.insertBefore(item, next);
  }
  if (list.contains(focused) && focused !== document.activeElement) focused.focus({ preventScroll: true });
  list.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
  links()[0]?.setAttribute("tabindex", 0);
  byId("tools").hidden = units.length === 0;
  say(byId("count"), units.length > 0 && (shown === units.length ? String(shown) : `${shown} of ${units.length}`));
  say(byId("none"), shown === 0 && whyEmpty());
}

export function showUnits(all, agentsLife) {
  units = all;
  life = agentsLife;
  parents = new Map(all.map(u => [u.name, u.parent]));
  const names = new Set(all.map(u => u.name));
  for (const [name, item] of rows) {
    if (names.has(name)) continue;
    item.remove();
    rows.delete(name);
  }
  draw();
}

search.value = setting("q");
search.oninput = () => {
  keepSetting("q", search.value);
  draw();
  select(search.value.trim() && links()[0]?.dataset.key);
};
list.addEventListener("focusin", event => select(event.target.dataset.key));

document.addEventListener("keydown", event => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key], inSearch = event.target === search;
  if (byId("detail").open || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/" && !inSearch) {
    search.focus();
  } else if (step && (inSearch || list.contains(event.target))) {
    const all = links();
    (all[Math.min(all.indexOf(event.target) + step, all.length - 1)] ?? search).focus();
  } else if (event.key === "Enter" && inSearch) {
    links()[0]?.click();
  } else {
    return;
  }
  event.preventDefault();
});
