import { byId, count, el, empty, fill, href, isIll, rank, say, toneOf } from "./dom.js";

const width = 204, height = 44, gapX = 56, gapY = 10, cell = 11, perRow = 15, crowd = 6;
// Up to few units are all drawn. Of more, the neighbours of at most mostFocused are.
const few = 12, mostFocused = 6;
let units = [], selected = "", isKnown = false;

// Units with the same neighbours are drawn as one box once they are a crowd.
function boxesOf(nodes) {
  const dependants = new Map(nodes.map(u => [u.name, []]));
  for (const u of nodes) for (const name of u.dependsOn ?? []) dependants.get(name)?.push(u.name);
  const groups = Map.groupBy(nodes, u => `${u.dependsOn ?? ""}>${dependants.get(u.name)}`);
  const boxes = [...groups.values()].flatMap(group => group.length > crowd ? [group.toSorted((a, b) => rank(a) - rank(b))] : group.map(u => [u])).map(members => ({ members }));
  const boxOf = new Map(boxes.flatMap(box => box.members.map(u => [u.name, box])));
  for (const box of boxes) box.after = [...new Set((box.members[0].dependsOn ?? []).map(name => boxOf.get(name)))].filter(other => other);
  return boxes;
}

// Records are written one by one, so for a moment they can show a cycle.
function depthOf(box) {
  if (box.depth === undefined) {
    box.depth = 0;
    box.depth = Math.max(-1, ...box.after.map(depthOf)) + 1;
  }
  return box.depth;
}

function place(boxes) {
  const columns = Map.groupBy(boxes, depthOf);
  let x = 2, bottom = 0;
  for (const depth of [...columns.keys()].sort((a, b) => a - b)) {
    const pull = box => box.after.reduce((sum, other) => sum + (other.y ?? 0), 0) / (box.after.length || 1);
    let y = 2, widest = width;
    for (const box of columns.get(depth).sort((a, b) => (a.members.length > 1) - (b.members.length > 1) || pull(a) - pull(b))) {
      const n = box.members.length;
      box.perRow = Math.min(Math.max(perRow, Math.ceil(n / 16)), 26);
      Object.assign(box, { x, y, width: Math.max(width, box.perRow * cell + 22), height: n === 1 ? height : 38 + Math.ceil(n / box.perRow) * cell });
      y += box.height + gapY;
      widest = Math.max(widest, box.width);
    }
    x += widest + gapX;
    bottom = Math.max(bottom, y);
  }
  return { width: x - gapX + 2, height: bottom - gapY + 2 };
}

function edge(from, to) {
  const x1 = from.x + from.width, y1 = from.y + height / 2, y2 = to.y + height / 2, middle = to.x - gapX / 2;
  return el("path", { class: "edge", d: `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${to.x} ${y2}m-6 -4l6 4l-6 4` });
}

// No link here is a stop for the Tab key, since the list is the keyboard's way to each unit.
function draw(box) {
  const frame = el("rect", { class: "frame", width: box.width, height: box.height, rx: 7 }), at = `translate(${box.x} ${box.y})`;
  const title = u => el("title", {}, `${u.name}: ${u.state}, ${u.health}${u.folded ? `; it declares ${count(u.folded, "more unit")}` : ""}`);
  if (box.members.length > 1) {
    return el("g", { transform: at }, frame, el("text", { x: 12, y: 21 }, count(box.members.length, "unit")), box.members.map((u, i) =>
      el("svg:a", { href: href(u.name), class: toneOf(u), tabindex: -1 }, title(u),
        el("rect", { class: "mark", x: 12 + i % box.perRow * cell, y: 29 + Math.floor(i / box.perRow) * cell, width: cell - 2, height: cell - 2, rx: 2 }))));
  }
  const [u] = box.members;
  return el("g", { transform: at }, el("svg:a", { href: href(u.name), class: toneOf(u), tabindex: -1 }, title(u), frame,
    el("circle", { class: "mark", cx: 15, cy: height / 2, r: 5 }),
    el("text", { x: 28, y: 19 }, u.name.length > 20 ? u.name.slice(0, 19) + "…" : u.name),
    el("text", { x: 28, y: 34, class: "small" }, `${u.state} · ${u.health}${u.folded ? ` · +${u.folded}` : ""}`)));
}

function graph({ nodes }) {
  if (nodes.length === 0) return empty(`${isKnown ? "Nothing is ill. " : ""}Search for a unit, or move to its row, to see its neighbours.`);
  const boxes = boxesOf(nodes), size = place(boxes);
  return el("svg", size, boxes.flatMap(box => box.after.map(other => edge(other, box))), boxes.map(draw));
}

function focusOf() {
  const chosen = units.filter(u => u.name === selected);
  return chosen.length > 0 ? chosen : units.filter(isIll).sort((a, b) => rank(a) - rank(b)).slice(0, mostFocused);
}

// Children are no neighbours: they stay folded under their parent until they are in focus themselves.
function around(focus) {
  const inFocus = new Set(focus.map(u => u.name));
  const before = new Set(focus.flatMap(u => [u.parent, ...u.dependsOn ?? []]));
  return units.filter(u => inFocus.has(u.name) || before.has(u.name) || u.dependsOn?.some(name => inFocus.has(name)));
}

function choose() {
  if (units.length <= few) return { shown: units, note: "Left goes first" };
  const focus = focusOf(), roots = units.filter(u => !u.parent);
  if (focus.length > 0) return { shown: around(focus), note: `Left goes first. Around ${focus[0].name === selected ? selected : "what is ill"}` };
  return { shown: roots.length <= few ? roots : [], note: "" };
}

function redraw() {
  const { shown, note } = choose(), names = new Set(shown.map(u => u.name));
  const folded = Map.groupBy(units.filter(u => !names.has(u.name)), u => u.parent);
  // A declared unit comes after its parent, as after a unit that it depends on.
  const nodes = shown.map(({ name, state, health, parent, dependsOn }) =>
    ({ name, state, health, folded: folded.get(name)?.length, dependsOn: [parent, ...dependsOn ?? []].filter(other => names.has(other)) }));
  byId("graph-section").hidden = !units.some(u => u.parent || u.dependsOn);
  say(byId("graph-note"), note);
  fill(byId("graph"), { nodes, isKnown }, graph);
}

export function showGraph(all, isHealthKnown) {
  [units, isKnown] = [all, isHealthKnown];
  redraw();
}

export function select(name) {
  selected = name;
  redraw();
}
