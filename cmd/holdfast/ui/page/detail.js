import { actions } from "./actions.js";
import { byId, command, diff, doubted, drift, el, empty, fill, lines, link, pill, short, when } from "./dom.js";
import { select } from "./graph.js";
import { closeParts, openParts, tree } from "./objects.js";
import { leaveUnit, onMove, openUnit } from "./place.js";
import { hasLogin, load, pathOf, sentence } from "./server.js";

const dialog = byId("detail"), body = byId("detail-body"), refreshMs = 5000, maxLinks = 20, fewObjects = 20;
// content is the open unit's detail, or a sentence. doubt is what the overview knows of the agent.
let content = "", doubt = { life: "CannotTell" }, lastRow;
let isLoading = false, isDue = false;
// offers are the unit's actions, or a sentence. offered is the record that they were made for, and outcome says what was last asked.
let offers = "", offered, outcome = "", outcomeEnd;

const part = (title, inner) => inner && [el("h3", {}, title), inner].flat();

function links(names) {
  return names && [...names.slice(0, maxLinks).flatMap((name, i) => [i > 0 && ", ", link(name)]), names.length > maxLinks && ` and ${names.length - maxLinks} more`];
}

function commit(u, revision) {
  const known = u.timeline.find(moment => moment.revision === revision && moment.subject);
  return revision && [el("code", {}, short(revision)), known && ` ${known.subject}`, known && el("span", { class: "quiet" }, ` by ${known.by}`)];
}

function facts(u) {
  const settings = u.settings ?? {}, by = settings.declaredBy;
  return el("dl", {}, [
    ["Running", commit(u, u.appliedRevision)], ["Attempted", u.attemptedRevision !== u.appliedRevision && commit(u, u.attemptedRevision)],
    ["Last healthy", u.healthyRevision !== u.appliedRevision && commit(u, u.healthyRevision)],
    ["Path", settings.path], ["Source", settings.source], ["Depends on", links(settings.dependsOn)], ["Needed by", links(u.dependants)],
    ["Declared by", by && [`${by.kind}/${by.namespace}/${by.name} in `, link(settings.parent)]], ["Declares", links(u.children)],
  ].filter(([, value]) => value).flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
}

function waiting(gated) {
  if (!gated) return false;
  const changes = gated.changes ?? [], more = gated.count - changes.length;
  return part(`Changes that wait, from ${short(gated.revision)}`, [
    gated.subject && el("p", {}, el("strong", {}, gated.subject), el("span", { class: "quiet" }, ` by ${gated.author}`)),
    lines(more > 0 ? [...changes, `and ${more} more, which holdfast diff shows`] : changes), diff(gated.diff, gated.token),
  ]);
}

function moment(m) {
  if (!m.revision) {
    // The shared page comes with the policy that makes the name true.
    const by = m.by ? ["asked by ", el("strong", {}, m.by), !hasLogin && ", as claimed"] : "asked by an annotation that names nobody";
    return el("li", { class: "busy" }, el("div", { class: "quiet" }, when(m.time), " · ", by), m.unit ? m.summary : `the whole agent: ${m.summary}`);
  }
  const health = m.health === "Healthy" && doubt.life !== "Running" ? "was healthy" : m.health;
  const isBad = m.what !== "Synced" || health === "Degraded";
  return el("li", { class: isBad ? "bad" : health === "Healthy" ? "good" : "idle" },
    el("div", { class: "quiet" }, when(m.time), ` · ${m.what}`, health && ` · ${health}`, m.by && ` · ${m.by}`),
    el("code", {}, short(m.revision)), " ", el("strong", {}, m.subject), el("div", {}, m.summary));
}

function draw(detail) {
  const u = doubted(detail, doubt.life), drifts = drift(u.standingDrift ?? [], (u.drift ?? []).toReversed()).filter(node => node);
  const objects = [part("Objects", tree(u.name, u.objects, redraw)), part("Not shown", lines(u.unseen))].flat();
  const commands = part("What you can run", u.commands?.map(command)) || [];
  const objectsFirst = u.objects.length <= fewObjects && u.objects.some(o => o.health !== "Healthy");
  return [
    doubt.warning && el("p", { class: "banner warn" }, sentence(doubt.warning)),
    el("p", {}, pill(u.state), " ", pill(u.health)), u.message && u.message !== u.problems?.[0] && el("p", {}, u.message),
    actions(u.name, offers, acted), outcome && el("p", { class: "quiet", role: "status" }, outcome), facts(u),
    part("Problems", lines(u.problems)),
    part("Held deletions", lines(u.held)), waiting(u.gatedEarlier), waiting(u.gated),
    part("Notes", lines([...u.notes ?? [], ...u.notices ?? []])),
    // Of a unit that is ill, the first question is why. But a long list of objects would bury the commands.
    objectsFirst ? [...objects, ...commands] : [...commands, ...objects],
    part("History", u.timeline.length > 0 && el("ol", { class: "timeline", id: "history" }, u.timeline.toReversed().map(moment))),
    part("Drift", u.state === "Suspended" ? [empty("While it is suspended, nothing is compared with git."), ...drifts] : drifts.length > 0 && drifts),
  ];
}

function redraw() {
  fill(body, [content, doubt, openParts(), offers, outcome], () => typeof content === "string" ? empty(content) : draw(content));
}

// One request runs at a time, since each lists the unit's objects in the cluster.
async function refresh() {
  const name = openUnit();
  isDue = isLoading;
  if (!name || isDue) return;
  isLoading = true;
  const fetched = await load(pathOf(name));
  if (name === openUnit()) content = fetched;
  redraw();
  // Finding out who may do what costs a dry run for each action.
  const record = JSON.stringify([name, fetched.state, fetched.health, fetched.requests, fetched.appliedRevision, fetched.heldPrune, fetched.gated, fetched.gatedEarlier, fetched.standingDrift, fetched.kinds]);
  if (typeof fetched !== "string" && record !== offered) {
    const found = await load(pathOf(name, "actions"));
    if (name === openUnit()) [offers, offered] = [found, typeof found === "string" ? undefined : record];
    redraw();
  }
  isLoading = false;
  if (isDue) refresh();
}

function acted(words) {
  [outcome, offered] = [words, undefined];
  clearTimeout(outcomeEnd);
  outcomeEnd = setTimeout(() => {
    outcome = "";
    redraw();
  }, refreshMs);
  refresh();
}

function follow() {
  closeParts();
  byId("confirm").close();
  [offers, offered, outcome] = ["", undefined, ""];
  if (!openUnit()) {
    dialog.close();
    // Closing gives the focus back to the unit's row, which would select it again.
    return select("");
  }
  byId("detail-name").textContent = openUnit();
  content = "Loading…";
  redraw();
  if (!dialog.open) dialog.showModal();
  select(openUnit());
  refresh();
}

// showDetail brings the open panel up to date with an overview.
export function showDetail({ units, life, warning }) {
  const row = JSON.stringify([units.find(u => u.name === openUnit()), life]);
  doubt = { life, warning };
  redraw();
  if (row !== lastRow) refresh();
  lastRow = row;
}

// The panel closes only by way of the address, so that the two never disagree.
byId("close").onclick = leaveUnit;
dialog.addEventListener("click", event => {
  if (event.target === dialog) leaveUnit();
});
dialog.addEventListener("cancel", event => {
  if (!event.cancelable) return;
  event.preventDefault();
  leaveUnit();
});
dialog.addEventListener("close", () => dialog.open || leaveUnit());
onMove(follow);
// An object's health can change while its unit's does not.
setInterval(() => document.hidden || refresh(), refreshMs);
follow();
