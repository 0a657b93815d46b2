import { byId, count, el, empty, fill, pill, rank, say, short } from "./dom.js";
import { load, showWho } from "./server.js";

const pollMs = 3000, patienceMs = 25_000, maxClusters = 40, maxUnits = 200;
const search = byId("search");
let view = { units: [], clusters: [] };

function age(seconds) {
  if (seconds < 60) return "under a minute ago";
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 172_800) return `${Math.floor(seconds / 3600)} h ago`;
  return `${Math.floor(seconds / 86_400)} days ago`;
}

const reasons = {
  SourceFailed: "its repository cannot be read", ConfigInvalid: "its settings are not valid", PinFailed: "its pin cannot be used", RenderFailed: "it does not render",
  ApplyFailed: "the cluster refuses it", DeclarationInvalid: "its declaration is not valid", Window: "it waits for a window", Approval: "it waits for approval",
  Frozen: "it is frozen", Promotion: "it waits for other clusters", Dependency: "it waits for another unit", PruneHeld: "a deletion is held", Health: "it waits to be healthy",
  Hook: "a hook runs", Applying: "it is being applied", Pinned: "it is pinned", Suspended: "it is suspended", RolledBack: "it was rolled back", Applied: "it is applied",
};
const inWords = reason => reasons[reason] ?? "it waits";

const seconds = span => [...span.matchAll(/([\d.]+)([dhms])/g)].reduce((sum, [, n, unit]) => sum + n * { d: 86_400, h: 3600, m: 60, s: 1 }[unit], 0);

function soak(awaited = "") {
  const [, done, whole] = awaited.match(/healthy for ([\d.dhms]+) of ([\d.dhms]+)/) ?? [];
  return whole && el("progress", { value: seconds(done), max: seconds(whole), "aria-label": "Soak" });
}

// Each stage waits for those on its left.
function stages(clusters) {
  const all = [...Map.groupBy(clusters, c => c.stage).values()];
  return all.length > 1 && el("tr", { class: "stages" }, el("td"), all.map((stage, i) => el("td", { colspan: stage.length }, el("div", {}, i === 0 ? "Goes first" : `→ Stage ${i + 1}`))));
}

function heading(cluster) {
  const trouble = cluster.problem || cluster.fault && `It does not follow git, since ${inWords(cluster.fault)}`;
  return el("th", { scope: "col" }, el("strong", {}, cluster.name), cluster.age && el("div", {}, cluster.age), trouble && el("div", { class: "trouble bad" }, trouble));
}

function cell(unit) {
  if (!unit) return el("td", { class: "quiet" }, "–");
  const note = unit.waitsFor ? `${short(unit.attempted)} waits for ${unit.waitsFor}` : unit.attempted && `${inWords(unit.reason)}; git has ${short(unit.attempted)}`;
  return el("td", {}, unit.state && pill(unit.state), " ", pill(unit.health), " ", el("code", {}, short(unit.revision)),
    (unit.runs ?? []).slice(0, 3).map(words => el("div", {}, el("code", {}, words.replace(/^image /, "")))), note && el("div", { class: "quiet" }, note), soak(unit.waitsFor));
}

function matrix({ units, clusters, more }) {
  if (clusters.length === 0) return empty(search.value.trim() && view.clusters.length > 0 ? "No cluster or unit matches." : "No cluster to show.");
  return [el("table", {}, stages(clusters), el("tr", {}, el("th", {}, "Unit"), clusters.map(heading)),
    units.map((name, i) => el("tr", {}, el("th", { scope: "row" }, el("strong", {}, name)), clusters.map(c => cell(c.cells[i]))))), more && empty(more)];
}

const unitOf = (cluster, name) => Object.hasOwn(cluster.units, name) ? cluster.units[name] : null;
const worst = cells => cells.reduce((least, one) => one ? Math.min(least, rank(one)) : least, Infinity);

// A word narrows the clusters or the units, whichever have it.
function narrowed(items, nameOf) {
  const typed = search.value.toLowerCase().split(/\s+/).filter(word => word), names = [...view.units, ...view.clusters.map(c => c.name)];
  if (typed.some(word => !names.some(name => name.toLowerCase().includes(word)))) return [];
  const words = typed.filter(word => items.some(item => nameOf(item).toLowerCase().includes(word)));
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
    typed: search.value, units, more: isCut && "Those that need attention are shown first. Search to see the others.",
    clusters: clusters.map(c => ({ name: c.name, stage: c.stage, problem: c.problem, fault: c.fault, age: c.reported && age(c.ageSeconds), cells: units.map(name => unitOf(c, name)) })),
  }, matrix);
}

async function poll() {
  const found = await load("fleet", { signal: AbortSignal.timeout(patienceMs) });
  view = typeof found === "string" ? { units: [], clusters: [], hasAgent: view.hasAgent, failure: `The reports cannot be read. ${found}` } : found;
  show();
  setTimeout(poll, pollMs);
}

search.oninput = show;
showWho(byId("who"));
poll();
