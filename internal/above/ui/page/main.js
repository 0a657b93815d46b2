import { openUnit, refreshDetail } from "./detail.js";
import { byId, count, el, empty, fill, link, pill, say, short, timeline, toneOf, when } from "./dom.js";
import { graph } from "./graph.js";
import { showUnits } from "./list.js";

const some = (items, limit, draw) => [items.slice(0, limit).map(draw), items.length > limit && el("li", { class: "quiet" }, `and ${items.length - limit} more`)].flat();

function held(all) {
  return [el("h2", {}, "Held deletions ", el("span", { class: "quiet" }, "Nothing is deleted until someone approves")), all.slice(0, 20).map(h => {
    const copy = el("button", { "data-key": h.command }, "Copy");
    copy.onclick = () => navigator.clipboard.writeText(h.command).then(() => { copy.textContent = "Copied"; });
    return el("div", { class: "hold" }, link(h.unit), el("ul", { class: "lines" }, some(h.objects ?? [], 5, text => el("li", {}, text))),
      el("div", { class: "command" }, el("code", {}, h.command), copy));
  }), all.length > 20 && empty(`and ${count(all.length - 20, "more unit")}`)];
}

function windows(all) {
  if (all.length === 0) return empty("No unit has a window, so changes apply at once.");
  return el("ol", { class: "timeline" }, all.map(w => el("li", { class: w.open ? "good" : "warn" },
    el("strong", {}, w.open ? "Open" : "Closed"), w.until ? [" until ", when(w.until)] : " with no end in sight",
    el("ul", { class: "inline" }, some(w.units, 6, name => el("li", {}, link(name)))))));
}

// A declared unit comes after its parent, as after a unit that it depends on.
function nodeOf({ name, state, health, dependsOn, parent }) {
  return { name, state, health, dependsOn: parent ? [parent, ...dependsOn ?? []] : dependsOn };
}

let openRow;

function show(view) {
  const { agent, settings, units } = view;
  document.title = `${agent.state || "Starting"} · ${agent.name}`;
  say(byId("agent"), `${view.namespace}/${agent.name}`);
  say(byId("source"), [settings.source, settings.ref, settings.path !== "." && settings.path].filter(text => text).join(" · "));
  fill(byId("summary"), [agent.state, agent.health, agent.appliedRevision], ([state, health, revision]) =>
    [pill(state), pill(health), revision && el("code", { title: `applied: ${revision}` }, short(revision))]);
  byId("fleet-link").hidden = !view.hasFleet;
  say(byId("warning"), view.warning);
  say(byId("message"), agent.state === "Held" ? "" : agent.message);
  byId("message").className = `banner ${toneOf(agent)}`;
  byId("held").hidden = view.held.length === 0;
  fill(byId("held"), view.held, held);
  byId("graph-section").hidden = units.length < 2;
  fill(byId("graph"), units.map(nodeOf), graph);
  showUnits(units);
  fill(byId("windows"), view.windows, windows);
  fill(byId("drift"), view.drift, all => all.length > 0 ? timeline(all) : empty("Nothing has been changed by hand."));
  const row = JSON.stringify(units.find(u => u.name === openUnit()));
  if (row !== openRow) refreshDetail();
  openRow = row;
}

const events = new EventSource("events");
events.onmessage = event => show(JSON.parse(event.data));
events.onerror = () => say(byId("warning"), "This page is no longer updated. Is holdfast ui still running?");
