import { byId, el, empty, fill, link, nameOf, pill, rank, short, timeline, when } from "./dom.js";

const dialog = byId("detail"), body = byId("detail-body"), maxObjects = 500;
let loading = false, again = false;

function chosen() {
  try { return decodeURIComponent(location.hash.slice(1)); } catch { return ""; }
}

const part = (title, content) => content && [el("h3", {}, title), content];
const lines = items => items?.length > 0 && el("ul", { class: "lines" }, items.map(text => el("li", {}, text)));

const links = names => names?.flatMap((name, i) => [i > 0 && ", ", link(name)]);

function table(head, rows) {
  return rows.length > 0 && el("div", { class: "wide" }, el("table", {}, el("tr", {}, head.map(text => el("th", {}, text))),
    rows.map(cells => el("tr", {}, cells.map(content => el("td", {}, content))))));
}

function facts(u) {
  const settings = u.settings ?? {}, code = revision => revision && el("code", {}, short(revision));
  const by = settings.declaredBy;
  return el("dl", {}, [
    ["Path", settings.path], ["Source", settings.source], ["Depends on", links(settings.dependsOn)],
    ["Declared by", by && [`${by.kind}/${by.namespace}/${by.name} in `, link(settings.parent)]], ["Declares", links(u.children)],
    ["Applied", code(u.appliedRevision)], ["Attempted", u.attemptedRevision !== u.appliedRevision && code(u.attemptedRevision)], ["Last healthy", code(u.healthyRevision)],
  ].filter(([, value]) => value).flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
}

function draw(u) {
  const byHealth = o => rank({ state: "Synced", health: o.health });
  const objects = u.objects.toSorted((a, b) => byHealth(a) - byHealth(b));
  const more = objects.length > maxObjects ? [`${objects.length - maxObjects} more, which holdfast get lists`] : [];
  return [
    el("p", {}, pill(u.state), " ", pill(u.health)), u.message && u.message !== u.problems?.[0] && el("p", {}, u.message), facts(u),
    part("Problems", lines(u.problems)), part("Held deletions", lines(u.held)), part("Notes", lines([...u.notes ?? [], ...u.notices ?? []])),
    part("Objects", table(["Object", "Health", "Detail"], objects.slice(0, maxObjects).map(o => [nameOf(o), pill(o.health), o.paused ? `paused ${o.paused}` : o.reason || o.source]))),
    part("Not shown", lines([...u.unseen ?? [], ...more])),
    part("History", table(["Time", "Revision", "State", "Summary"], (u.history ?? []).toReversed().map(s => [when(s.time), el("code", {}, short(s.revision)), pill(s.state), s.summary]))),
    part("Drift", u.drift && timeline(u.drift.toReversed())),
  ];
}

// One request runs at a time, since each lists the unit's objects in the cluster.
export async function refreshDetail() {
  const name = chosen();
  again = loading;
  if (!name || loading) return;
  loading = true;
  try {
    const reply = await fetch("units/" + encodeURIComponent(name));
    const content = reply.ok ? await reply.json() : await reply.text();
    if (name === chosen()) fill(body, content, reply.ok ? draw : empty);
  } catch {
    fill(body, "This cannot be loaded. Is holdfast ui still running?", empty);
  }
  loading = false;
  if (again) refreshDetail();
}

function follow() {
  if (!chosen()) return dialog.close();
  byId("detail-name").textContent = chosen();
  fill(body, "Loading…", empty);
  if (!dialog.open) dialog.showModal();
  refreshDetail();
}

export const openUnit = chosen;

dialog.onclose = () => history.replaceState(null, "", location.pathname);
dialog.onclick = event => event.target === dialog && dialog.close();
window.onhashchange = follow;
// An object's health can change while its unit's does not.
setInterval(() => document.hidden || refreshDetail(), 10_000);
follow();
