import { showDetail } from "./detail.js";
import { byId, command, count, doubted, drift, el, empty, fill, link, pill, say, short, toneOf, when } from "./dom.js";
import { subscribe } from "./feed.js";
import { showGraph } from "./graph.js";
import { showUnits } from "./list.js";
import { send, sentence, showWho } from "./server.js";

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

const gateWords = { Approval: "for approval", Promotion: "for other clusters", Frozen: "for the end of a freeze" };
const named = names => el("ul", { class: "inline" }, some(names, 30, name => el("li", {}, link(name))));

// No card says that there is nothing unless it has looked.
function gates({ windows, freezes, waiting, isWhole, isKnown }) {
  const frozen = freezes.filter(name => name);
  const items = [
    freezes.includes("") && el("li", { class: "warn" }, el("strong", {}, "Every unit is frozen")),
    frozen.length > 0 && el("li", { class: "warn" }, el("strong", {}, "Frozen"), named(frozen)),
    ...waiting.map(([reason, names]) => el("li", { class: "busy" }, el("strong", {}, `Waiting ${gateWords[reason]}`), named(names))),
    ...windows.map(windowItem),
  ].filter(item => item);
  if (items.length > 0) return el("ol", { class: "timeline" }, items);
  if (!isKnown) return empty("Not known now.");
  return empty(isWhole ? "No window or freeze is set, and no change waits at a gate." : "None of your units has a window or a freeze of its own, or a change that waits at a gate.");
}

function driftCard({ standing, latest, suspended, isKnown }) {
  const unwatched = !isKnown ? "Changes by hand are not being looked for." : suspended > 0 && `Changes by hand are not looked for in ${count(suspended, "suspended unit")}.`;
  return [unwatched && empty(unwatched), standing.length + latest.length > 0 ? drift(standing, latest) : !unwatched && empty("No change by hand has been seen.")];
}

// Each kind of trouble has its own banner, so that none hides another.
function bannersOf({ agent, units, scope, sourceFailed }) {
  const failed = units.filter(u => u.state === "Failed" || u.state === "RolledBack");
  const degraded = units.filter(u => u.health === "Degraded" && !failed.includes(u));
  const banners = [[failed, "failed"], [degraded, "Degraded"]].filter(([all]) => all.length > 0).map(([[first, ...others], word]) =>
    ({ tone: "bad", unit: first.name, text: first.message ?? word, more: others.length > 0 && ` (${count(others.length, "more unit")} ${word})` }));
  if (scope && sourceFailed) banners.unshift({ tone: "bad", text: "The agent cannot use its repository, so no new commit reaches these units." });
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

function summary({ agent, life, refused, isCutOff }) {
  if (refused) return el("span", { class: "pill idle" }, "No access");
  if (isCutOff && life === "Running") return el("span", { class: "pill bad" }, "Git cannot be used");
  if (life !== "Running") return el("span", { class: `pill ${life === "CannotTell" ? "warn" : "bad"}` }, lives[life]);
  if (!agent.state) return pill("Starting");
  return [pill(agent.state), pill(agent.health), agent.appliedRevision && el("code", { title: `applied: ${agent.appliedRevision}` }, short(agent.appliedRevision))];
}

function showHeader(view) {
  const { agent, settings, life } = view;
  const cluster = settings.clusterName || view.context || view.server;
  const parts = [
    view.context && view.context !== cluster && `context ${view.context}`, view.server !== cluster && view.server, `agent ${view.namespace}/${agent.name}`,
    view.scope && !view.refused && "your units only", settings.source, settings.ref, settings.path !== "." && settings.path,
  ];
  document.title = `${headline(view)} · ${cluster} · ${agent.name}`;
  say(byId("agent"), cluster);
  say(byId("source"), parts.filter(text => text).join(" · "));
  fill(byId("summary"), { agent, life, refused: view.refused, isCutOff: view.scope && view.sourceFailed }, summary);
  byId("fleet-link").hidden = !view.hasFleet || view.refused;
  say(byId("warning"), view.refused ? "You may see no unit. Ask your platform team to bind a Role to you, or to one of your groups." : sentence(view.warning));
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
  const isKnown = view.life === "Running", byReason = Map.groupBy(view.units.filter(u => gateWords[u.reason]), u => u.reason);
  showGraph(units, isKnown);
  fill(byId("windows"), { windows: view.windows, freezes: view.freezes, waiting: [...byReason].map(([reason, all]) => [reason, all.map(u => u.name)]), isWhole: !view.scope, isKnown }, gates);
  fill(byId("drift"), { standing: view.standing, latest: view.drift, suspended: view.units.filter(u => u.state === "Suspended").length, isKnown }, driftCard);
  document.querySelector("main").hidden = Boolean(view.refused);
  showDetail(view);
}

function lost() {
  const warning = "cannot tell how things stand, since this page is no longer updated. Is its server still running?";
  send("me").then(reply => reply.status === 401 && location.assign("login/over"), () => {});
  if (last) show({ ...last, life: "CannotTell", warning });
  else say(byId("warning"), warning);
}

showWho(byId("who"));
subscribe(show, lost);
