// The tree of a unit's objects, down to its pods and their logs.

import { el, empty, nameOf, pill, rank, when } from "./dom.js";

const maxObjects = 500;

// logs has what is shown for each pod whose log is open: nothing yet, the logs, or why there are none.
let logs = new Map();

export const openLogs = () => [...logs];

export function closeLogs() {
  logs = new Map();
}

const keyOf = pod => [pod.namespace, pod.name].map(encodeURIComponent).join("/");

async function load(unit, key) {
  let content;
  try {
    const reply = await fetch(`units/${encodeURIComponent(unit)}/logs/${key}`);
    content = reply.ok ? await reply.json() : await reply.text();
  } catch {
    content = "This cannot be loaded. Is holdfast ui still running?";
  }
  if (logs.has(key)) logs.set(key, content);
}

function logOf(container) {
  const title = [container.container && `Container ${container.container}`, container.previous && "before its last restart"].filter(text => text).join(", ");
  const text = container.unread ? empty(`No log: ${container.unread}`) : el("div", { class: "log", tabindex: 0 }, el("pre", {}, container.text || "It has printed nothing."));
  return [el("div", { class: "quiet" }, title), text];
}

function logControls(unit, pod, redraw) {
  const key = keyOf(pod), isOpen = logs.has(key);
  const read = () => {
    logs.set(key, logs.get(key) ?? "Loading…");
    load(unit, key).then(redraw);
  };
  const button = (label, role, act) => {
    const node = el("button", { "data-key": `${role} ${key}`, class: role }, label);
    node.onclick = () => {
      act();
      redraw();
    };
    return node;
  };
  return [button(isOpen ? "Hide logs" : "Logs", "logs", isOpen ? () => logs.delete(key) : read), isOpen && button("Refresh", "refresh", read)];
}

function warning(w) {
  return el("div", { class: "event" }, el("strong", {}, w.reason), ` ${w.message} `, el("span", { class: "quiet" }, when(w.time), w.count > 1 && `, ${w.count} times`));
}

function branch(unit, o, redraw) {
  const isPod = o.kind === "Pod" && !o.group, log = isPod && logs.get(keyOf(o));
  const more = o.moreOwned && el("li", { class: "quiet" }, `and ${o.moreOwned} more`);
  return el("li", {},
    el("div", { class: "object" }, pill(o.health), el("span", { class: "name" }, o.source ? nameOf(o) : `${o.kind} ${o.name}`),
      isPod && logControls(unit, o, redraw), o.source && el("span", { class: "quiet file" }, o.source)),
    o.paused && el("div", {}, `paused ${o.paused}`),
    o.reason && el("div", { class: "cause" }, o.reason),
    (o.warnings ?? []).map(warning),
    log && (typeof log === "string" ? empty(log) : log.flatMap(logOf)),
    o.owned && el("ul", {}, o.owned.map(child => branch(unit, child, redraw)), more));
}

export function tree(unit, objects, redraw) {
  const byHealth = o => rank({ state: "Synced", health: o.health });
  const sorted = objects.toSorted((a, b) => byHealth(a) - byHealth(b) || !a.owned - !b.owned);
  const more = sorted.length > maxObjects && el("li", { class: "quiet" }, `and ${sorted.length - maxObjects} more, which holdfast get lists`);
  return sorted.length > 0 && el("ul", { class: "tree" }, sorted.slice(0, maxObjects).map(o => branch(unit, o, redraw)), more);
}
