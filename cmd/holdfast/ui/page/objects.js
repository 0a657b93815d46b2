// The tree of a unit's objects, down to its pods and their logs.

import { el, empty, nameOf, pill, rank, when } from "./dom.js";
import { openLog } from "./logs.js";
import { load, pathOf } from "./server.js";

// A browser has six connections to one server, and each log that follows takes one.
const maxObjects = 500, maxLogs = 2;

// opened has the node of each log and manifest that is open, with what ends its requests.
const opened = new Map();

export const openParts = () => [...opened.keys()];

function close(key) {
  opened.get(key).requests.abort();
  opened.delete(key);
}

export const closeParts = () => openParts().forEach(close);

function openManifest(unit, o, signal) {
  const node = el("div", {}, empty("Loading…")), query = new URLSearchParams({ group: o.group ?? "", kind: o.kind, namespace: o.namespace ?? "", name: o.name });
  load(`${pathOf(unit, "manifest")}?${query}`, { signal }).then(found =>
    node.replaceChildren(typeof found === "string" ? empty(found) : el("div", { class: "log manifest-text", tabindex: 0, "data-scrolls": "" }, el("pre", {}, found.text))));
  return node;
}

const parts = { logs: { label: "Logs", open: openLog }, manifest: { label: "Manifest", open: openManifest } };
const keyOf = (part, o) => `${part} ${o.group ?? ""} ${nameOf(o)}`;

function toggle(part, unit, o, redraw) {
  const key = keyOf(part, o), { label, open } = parts[part];
  const button = el("button", { "data-key": key, class: part }, opened.has(key) ? `Hide ${label.toLowerCase()}` : label);
  button.onclick = () => {
    if (opened.has(key)) {
      close(key);
    } else {
      const requests = new AbortController();
      opened.set(key, { requests, node: open(unit, o, requests.signal) });
      openParts().filter(other => other.startsWith("logs ")).slice(0, -maxLogs).forEach(close);
    }
    redraw();
  };
  return button;
}

function warning(w) {
  return el("div", { class: "event" }, el("strong", {}, w.reason), ` ${w.message} `, el("span", { class: "quiet" }, when(w.time), w.count > 1 && `, ${w.count} times`));
}

function more(unit, o, redraw) {
  const pods = (o.morePods ?? []).map(name => ({ kind: "Pod", namespace: o.namespace, name }));
  return o.moreOwned && el("li", { class: "quiet" }, `and ${o.moreOwned} more`, el("div", { class: "more-pods", "data-scrolls": keyOf("more", o) },
    pods.map(pod => el("div", { class: "object" }, pod.name, toggle("logs", unit, pod, redraw)))), pods.map(pod => opened.get(keyOf("logs", pod))?.node));
}

function branch(unit, o, redraw) {
  return el("li", {},
    el("div", { class: "object" }, pill(o.health), el("span", { class: "name" }, o.source ? nameOf(o) : `${o.kind} ${o.name}`),
      o.kind === "Pod" && !o.group && toggle("logs", unit, o, redraw), o.source && toggle("manifest", unit, o, redraw), o.source && el("span", { class: "quiet file" }, o.source)),
    o.paused && el("div", {}, `paused ${o.paused}`),
    o.reason && el("div", { class: "cause" }, o.reason),
    (o.warnings ?? []).map(warning),
    Object.keys(parts).map(part => opened.get(keyOf(part, o))?.node),
    o.owned && el("ul", {}, o.owned.map(child => branch(unit, child, redraw)), more(unit, o, redraw)));
}

export function tree(unit, objects, redraw) {
  const byHealth = o => rank({ state: "Synced", health: o.health });
  const sorted = objects.toSorted((a, b) => byHealth(a) - byHealth(b) || !a.owned - !b.owned);
  const more = sorted.length > maxObjects && el("li", { class: "quiet" }, `and ${sorted.length - maxObjects} more, which holdfast get lists`);
  return sorted.length > 0 && el("ul", { class: "tree" }, sorted.slice(0, maxObjects).map(o => branch(unit, o, redraw)), more);
}
