import { byId, count, el, empty, fill, pill, rank, say, short } from "./dom.js";

const pollMs = 3000, patienceMs = 25_000, maxClusters = 40, maxUnits = 200;
const search = byId("search");
let view = { units: [], clusters: [] };

function age(seconds) {
  if (seconds < 60) return "under a minute ago";
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 172_800) return `${Math.floor(seconds / 3600)} h ago`;
  return `${Math.floor(seconds / 86_400)} days ago`;
}

function heading(cluster) {
  const trouble = cluster.problem || cluster.fault && `It does not follow git: ${cluster.fault}`;
  return el("th", { scope: "col" }, el("strong", {}, cluster.name), cluster.age && el("div", {}, cluster.age), trouble && el("div", { class: "trouble bad" }, trouble));
}

function cell(unit) {
  if (!unit) return el("td", { class: "quiet" }, "–");
  const note = unit.waitsFor ? `${short(unit.attempted)} waits for ${unit.waitsFor}` : unit.attempted && `${unit.reason}; git has ${short(unit.attempted)}`;
  return el("td", {}, unit.state && pill(unit.state), " ", pill(unit.health), " ", el("code", {}, short(unit.revision)),
    (unit.runs ?? []).slice(0, 3).map(words => el("div", {}, el("code", {}, words.replace(/^image /, "")))), note && el("div", { class: "quiet" }, note));
}

function matrix({ units, clusters, more }) {
  if (clusters.length === 0) return empty("No cluster to show.");
  return [el("table", {}, el("tr", {}, el("th", {}, "Unit"), clusters.map(heading)),
    units.map((name, i) => el("tr", {}, el("th", { scope: "row" }, el("strong", {}, name)), clusters.map(c => cell(c.cells[i]))))), more && empty(more)];
}

const unitOf = (cluster, name) => Object.hasOwn(cluster.units, name) ? cluster.units[name] : null;
const worst = cells => cells.reduce((least, one) => one ? Math.min(least, rank(one)) : least, Infinity);

// A word narrows the clusters or the units, whichever have it.
function narrowed(items, nameOf) {
  const words = search.value.toLowerCase().split(/\s+/).filter(word => word && items.some(item => nameOf(item).toLowerCase().includes(word)));
  return items.filter(item => words.length === 0 || words.some(word => nameOf(item).toLowerCase().includes(word)));
}

// What does not fit is the healthiest.
function fitted(items, limit, rankOf) {
  const kept = new Set(items.map(item => [rankOf(item), item]).sort((a, b) => a[0] - b[0]).slice(0, limit).map(([, item]) => item));
  return items.filter(item => kept.has(item));
}

function show() {
  const allClusters = narrowed(view.clusters, c => c.name), allUnits = narrowed(view.units, name => name);
  const clusters = fitted(allClusters, maxClusters, c => c.problem || c.fault ? -1 : worst(allUnits.map(name => unitOf(c, name))));
  const units = fitted(allUnits, maxUnits, name => worst(clusters.map(c => unitOf(c, name))));
  const isCut = clusters.length < allClusters.length || units.length < allUnits.length;
  say(byId("count"), `${count(view.clusters.length, "cluster")}, ${count(view.units.length, "unit")}`);
  say(byId("warning"), view.failure);
  byId("agent-link").hidden = !view.hasAgent;
  fill(byId("matrix"), {
    units, more: isCut && "Those that need attention are shown first. Search to see the others.",
    clusters: clusters.map(c => ({ name: c.name, problem: c.problem, fault: c.fault, age: c.reported && age(c.ageSeconds), cells: units.map(name => unitOf(c, name)) })),
  }, matrix);
}

async function poll() {
  try {
    view = await (await fetch("fleet", { signal: AbortSignal.timeout(patienceMs) })).json();
  } catch {
    view = { units: [], clusters: [], hasAgent: view.hasAgent, failure: "The reports cannot be read. Is holdfast ui still running, and does the repository answer?" };
  }
  show();
  setTimeout(poll, pollMs);
}

search.oninput = show;
poll();
