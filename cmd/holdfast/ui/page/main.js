import { showDetail } from "./detail.js";
import { byId, command, count, doubted, drift, el, empty, fill, link, pill, say, short, toneOf, when } from "./dom.js";
import { subscribe } from "./feed.js";
import { showGraph } from "./graph.js";
import { showUnits } from "./list.js";

const some = (items, limit, draw) => [items.slice(0, limit).map(draw), items.length > limit && el("li", { class: "quiet" }, `and ${items.length - limit} more`)].flat();

function held(all) {
  const one = h => el("div", { class: "hold" }, link(h.unit), el("ul", { class: "lines" }, some(h.objects ?? [], 5, text => el("li", {}, text))), command(h.command));
  return [
    el("h2", {}, "Held deletions ", el("span", { class: "quiet" }, "Nothing is deleted until someone approves")),
    all.slice(0, 20).map(one), all.length > 20 && empty(`and ${count(all.length - 20, "more unit")}`),
  ];
}

function windowItem(w) {
  const waiting = w.waiting ?? [];
  return el("li", { class: w.open ? "good" : "warn" },
    el("strong", {}, w.open ? "Open" : "Closed"), w.until ? [" until ", when(w.until)] : " with no end in sight",
    el("div", { class: "quiet" }, `for ${count(w.units.length, "unit")}`, waiting.length > 0 ? `; it holds a change of ${waiting.length}:` : !w.open && ", and no change waits"),
    el("ul", { class: "inline" }, some(waiting.length > 0 || w.units.length > 3 ? waiting : w.units, 30, name => el("li", {}, link(name)))));
}

function windows(all) {
  return all.length === 0 ? empty("No unit has a window, so changes apply at once.") : el("ol", { class: "timeline" }, all.map(windowItem));
}

// Each kind of trouble has its own banner, so that none hides another.
function bannersOf({ agent, units }) {
  const failed = units.filter(u => u.state === "Failed" || u.state === "RolledBack");
  const degraded = units.filter(u => u.health === "Degraded" && !failed.includes(u));
  const banners = [[failed, "failed"], [degraded, "Degraded"]].filter(([all]) => all.length > 0).map(([[first, ...others], word]) =>
    ({ tone: "bad", unit: first.name, text: first.message ?? word, more: others.length > 0 && ` (${count(others.length, "more unit")} ${word})` }));
  const isOfAUnit = agent.message?.startsWith("unit ");
  const isSaid = isOfAUnit && (banners.length > 0 || agent.state === "Held");
  return agent.message && !isSaid ? [{ tone: toneOf(agent), text: agent.message }, ...banners] : banners;
}

const banner = b => el("p", { class: `banner ${b.tone}` }, b.unit && [link(b.unit), ": "], b.text, b.more);

const lives = { Stopped: "Agent stopped", Removed: "Agent removed", CannotTell: "Cannot tell" };

function headline({ agent, life }) {
  if (life !== "Running") return lives[life];
  if (!agent.state) return "Starting";
  return agent.health === "Healthy" || agent.health === "Unknown" ? agent.state : `${agent.state}, ${agent.health}`;
}

function summary({ agent, life }) {
  if (life !== "Running") return el("span", { class: `pill ${life === "CannotTell" ? "warn" : "bad"}` }, lives[life]);
  if (!agent.state) return pill("Starting");
  return [pill(agent.state), pill(agent.health), agent.appliedRevision && el("code", { title: `applied: ${agent.appliedRevision}` }, short(agent.appliedRevision))];
}

function showHeader(view) {
  const { agent, settings, life } = view;
  const cluster = settings.clusterName || view.context || view.server;
  const parts = [
    view.context && view.context !== cluster && `context ${view.context}`, view.server !== cluster && view.server, `agent ${view.namespace}/${agent.name}`,
    view.scope && "your units only", settings.source, settings.ref, settings.path !== "." && settings.path,
  ];
  document.title = `${headline(view)} · ${cluster} · ${agent.name}`;
  say(byId("agent"), cluster);
  say(byId("source"), parts.filter(text => text).join(" · "));
  fill(byId("summary"), { agent, life }, summary);
  byId("fleet-link").hidden = !view.hasFleet;
  say(byId("warning"), view.warning && view.warning[0].toUpperCase() + view.warning.slice(1));
  byId("warning").className = `banner ${life === "CannotTell" ? "warn" : "bad"}`;
  fill(byId("banners"), bannersOf(view), all => all.map(banner));
}

let last;

function show(view) {
  last = view;
  const units = view.units.map(u => doubted(u, view.life));
  document.body.classList.toggle("doubted", view.life !== "Running");
  showHeader(view);
  byId("held").hidden = view.held.length === 0;
  fill(byId("held"), view.held, held);
  showUnits(units, view.life);
  showGraph(units);
  fill(byId("windows"), view.windows, windows);
  fill(byId("drift"), [view.standing, view.drift], ([standing, latest]) => standing.length + latest.length > 0 ? drift(standing, latest) : empty("Nothing has been changed by hand."));
  showDetail(view);
}

function lost() {
  const warning = "cannot tell how things stand, since this page is no longer updated. Is holdfast ui still running?";
  if (last) show({ ...last, life: "CannotTell", warning });
  else say(byId("warning"), warning);
}

subscribe(show, lost);
