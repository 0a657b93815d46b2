// Every node is made here, from text and never from markup.

const svgTags = new Set(["svg", "g", "path", "rect", "text", "title", "circle"]);

export function el(tag, attributes = {}, ...children) {
  const inSVG = svgTags.has(tag) || tag === "svg:a";
  const node = inSVG ? document.createElementNS("http://www.w3.org/2000/svg", tag.replace("svg:", "")) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(child => child).map(child => typeof child === "string" && !verbatim.has(tag) ? inLocalTime(child) : child));
  return node;
}

// Messages have times as the agent writes them, and the page shows all in one way.
const verbatim = new Set(["code", "pre", "samp"]), stamps = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z/g;
const inLocalTime = text => text.replace(stamps, localTime);

export const byId = id => document.getElementById(id);

// fill redraws a node only if its data has changed, and keeps the focus on a link or button.
export function fill(node, data, draw) {
  const key = JSON.stringify(data);
  if (node.shown === key) return;
  node.shown = key;
  const focused = node.contains(document.activeElement) && document.activeElement.getAttribute("data-key");
  const places = [...node.querySelectorAll("[data-scrolls]")].map(box => [box, box.scrollTop]);
  node.replaceChildren(...[draw(data)].flat(2).filter(child => child));
  // A box is either the same node again, or a new one with the same name.
  for (const [box, top] of places) (box.isConnected ? box : node.querySelector(`[data-scrolls="${CSS.escape(box.dataset.scrolls)}"]`))?.scrollTo(0, top);
  if (focused) node.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

export function say(node, text) {
  node.hidden = !text;
  const shown = inLocalTime(text || "");
  if (node.textContent !== shown) node.textContent = shown;
}

const tones = {
  Synced: "good", Healthy: "good", Syncing: "busy", Waiting: "busy", Progressing: "busy",
  Held: "warn", Suspended: "warn", Failed: "bad", RolledBack: "bad", Degraded: "bad",
};
const order = ["bad", "warn", "busy", "idle", "good"];


// A word that is in doubt keeps a bad tone, and loses any other.
function toneOfWord(word = "") {
  const tone = tones[word.replace(/^was |\?$/, "")];
  return tones[word] ?? (tone === "bad" || tone === "warn" ? tone : "idle");
}

export const rank = unit => Math.min(...[unit.state, unit.health].map(word => order.indexOf(toneOfWord(word))));
export const toneOf = unit => order[rank(unit)];
export const isIll = unit => rank(unit) <= order.indexOf("warn");
export const pill = word => el("span", { class: `pill ${toneOfWord(word)}` }, word || "Unknown");

// doubted gives a record words that claim no more than is known of the agent.
export function doubted(unit, life) {
  if (life === "Running" || !unit.state) return unit;
  if (life === "CannotTell") return { ...unit, state: `${unit.state}?`, health: `${unit.health}?` };
  return { ...unit, state: `was ${unit.state}`, health: "Unknown" };
}

export const short = revision => (revision ?? "").replace("sha256:", "").slice(0, 7);
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const href = name => "#" + encodeURIComponent(name);
export const link = name => el("a", { href: href(name), "data-key": name }, name);
export const empty = text => el("p", { class: "empty" }, text);
export const nameOf = id => `${id.kind} ${id.namespace ? id.namespace + "/" : ""}${id.name}`;

function localTime(stamp) {
  const at = new Date(stamp);
  const today = at.toDateString() === new Date().toDateString();
  const day = today ? {} : { weekday: "short", day: "numeric", month: "short", year: at.getFullYear() === new Date().getFullYear() ? undefined : "numeric" };
  return at.toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit" });
}

export const when = stamp => el("time", { datetime: stamp, title: stamp }, localTime(stamp));
export const lines = items => items?.length > 0 && el("ul", { class: "lines" }, items.map(text => el("li", {}, text)));

const diffTones = { "+": "added", "-": "removed", "@": "quiet", "#": "heading" };

export function diff(text, name = "") {
  return text && el("div", { class: "log diff", tabindex: 0, "data-scrolls": `diff ${name}` },
    el("pre", {}, text.trimEnd().split("\n").map(line => el("samp", { class: diffTones[line[0]] ?? "" }, line + "\n"))));
}

export function command(text) {
  const copy = el("button", { "data-key": text, class: "copy" }, "Copy");
  copy.onclick = () => navigator.clipboard.writeText(text).then(() => { copy.textContent = "Copied"; }, () => { copy.textContent = "Not copied"; });
  return el("div", { class: "command" }, el("code", {}, text), copy);
}

function driftItem(d, tone, outcome) {
  const by = d.managers ? ` by ${d.managers.join(", ")}` : !d.deleted && el("div", { class: "quiet" }, "The API server names no manager for a removed field, or for a scale to 0.");
  return el("li", { class: tone },
    el("div", { class: "quiet" }, when(d.time), ` · ${outcome}`, d.unit && " · ", d.unit && link(d.unit)),
    el("strong", {}, nameOf(d.object)),
    el("div", {}, d.deleted ? "was deleted" : el("code", {}, (d.fields ?? []).join(", ")), by));
}

// drift shows what still differs from git apart from what is over. Both are newest first.
export function drift(standing, latest) {
  const stands = d => standing.some(other => !d.repaired && nameOf(other.object) === nameOf(d.object));
  const past = latest.filter(d => !stands(d));
  return [
    standing.length > 0 && el("div", { class: "standing banner warn" }, el("h4", {}, "Differs from git now"),
      el("ol", { class: "timeline" }, standing.map(d => driftItem(d, "warn", d.fight ? "keeps coming back" : "not repaired")))),
    past.length > 0 && el("ol", { class: "timeline past" }, past.map(d => driftItem(d, "idle", d.repaired ? "repaired" : "reported, and over"))),
  ];
}
