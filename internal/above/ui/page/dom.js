// Every node is made here, from text and never from markup.

const svgTags = new Set(["svg", "g", "path", "rect", "text", "title", "circle"]);

export function el(tag, attributes = {}, ...children) {
  const inSVG = svgTags.has(tag) || tag === "svg:a";
  const node = inSVG ? document.createElementNS("http://www.w3.org/2000/svg", tag.replace("svg:", "")) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(child => child));
  return node;
}

export const byId = id => document.getElementById(id);

// fill redraws a node only if its data has changed, and keeps the focus on a link or button.
export function fill(node, data, draw) {
  const key = JSON.stringify(data);
  if (node.shown === key) return;
  node.shown = key;
  const focused = node.contains(document.activeElement) && document.activeElement.getAttribute("data-key");
  node.replaceChildren(...[draw(data)].flat(2).filter(child => child));
  if (focused) node.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus();
}

export function say(node, text) {
  node.hidden = !text;
  if (node.textContent !== (text ?? "")) node.textContent = text ?? "";
}

const tones = {
  Synced: "good", Healthy: "good", Syncing: "busy", Waiting: "busy", Progressing: "busy",
  Held: "warn", Suspended: "warn", Failed: "bad", RolledBack: "bad", Degraded: "bad",
};
const order = ["bad", "warn", "busy", "idle", "good"];

export const rank = unit => Math.min(...[unit.state, unit.health].map(word => order.indexOf(tones[word] ?? "idle")));
export const toneOf = unit => order[rank(unit)];
export const pill = word => el("span", { class: `pill ${tones[word] ?? "idle"}` }, word || "Unknown");
export const short = revision => (revision ?? "").replace("sha256:", "").slice(0, 7);
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const href = name => "#" + encodeURIComponent(name);
export const link = name => el("a", { href: href(name), "data-key": name }, name);
export const empty = text => el("p", { class: "empty" }, text);
export const nameOf = id => `${id.kind} ${id.namespace ? id.namespace + "/" : ""}${id.name}`;

export function when(stamp) {
  const at = new Date(stamp);
  const today = at.toDateString() === new Date().toDateString();
  const day = today ? {} : { weekday: "short", day: "numeric", month: "short", year: at.getFullYear() === new Date().getFullYear() ? undefined : "numeric" };
  return el("time", { datetime: stamp, title: stamp }, at.toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit" }));
}

export function timeline(drifts) {
  return el("ol", { class: "timeline" }, drifts.map(d => el("li", { class: d.repaired && !d.fight ? "good" : "warn" },
    el("div", { class: "quiet" }, when(d.time), " · ", d.fight ? "fight" : d.repaired ? "repaired" : "not repaired", d.unit && " · ", d.unit && link(d.unit)),
    el("strong", {}, nameOf(d.object)),
    el("div", {}, d.deleted ? "was deleted" : el("code", {}, (d.fields ?? []).join(", ")), d.managers && ` by ${d.managers.join(", ")}`))));
}
