// A pod's logs. Their nodes outlast the panel's redrawing, so that a reader keeps their place.

import { el, empty } from "./dom.js";
import { load, pathOf, send } from "./server.js";

const maxCharacters = 1_000_000;
const colourCodes = /\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f]/g;

function printer(text) {
  const pre = el("pre"), box = el("div", { class: "log", tabindex: 0, "data-scrolls": "" }, pre);
  let all = "";
  const print = (more, anew) => {
    const wasAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 8;
    // Text is cut from the top only while nobody reads there.
    all = ((anew ? "" : all) + more).slice(wasAtEnd ? -maxCharacters : -4 * maxCharacters);
    pre.textContent = all.replace(colourCodes, "") || "It has printed nothing.";
    if (wasAtEnd) box.scrollTop = box.scrollHeight;
  };
  print(text);
  // By then it is on the page, and has a height.
  queueMicrotask(() => { box.scrollTop = box.scrollHeight; });
  return { box, print };
}

async function follow(path, print, state, signal) {
  try {
    const reply = await send(path, { signal });
    if (!reply.ok) throw new Error();
    state.textContent = " · following";
    const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let anew = true, read = await reader.read(); !read.done; anew = false, read = await reader.read()) print(read.value, anew);
  } catch {
    // The text so far stays.
  }
  state.textContent = " · not following; close and open it for more";
}

// openLog returns a node that fills itself, until the signal aborts.
export function openLog(unit, pod, signal) {
  const node = el("div", {}, empty("Loading…")), path = pathOf(unit, "logs", pod.namespace, pod.name);
  load(path, { signal }).then(all => node.replaceChildren(...typeof all === "string" ? [empty(all)] : all.flatMap(container => {
    const state = el("span"), title = [container.container && `Container ${container.container}`, container.previous && "before its last restart"].filter(text => text).join(", ");
    if (container.unread) return [el("div", { class: "quiet" }, title), empty(`No log: ${container.unread}`)];
    const stream = `${path}/follow?container=${encodeURIComponent(container.container)}`, { box, print } = printer(container.text);
    if (!container.previous) {
      follow(stream, print, state, signal);
      return [el("div", { class: "quiet" }, title, state), box];
    }
    // Until the container has started again, the kubelet serves the same log once more.
    const now = printer(""), since = el("div", { class: "since", hidden: "" }, el("div", { class: "quiet" }, "Since then", state), now.box);
    follow(stream, (more, anew) => {
      since.hidden &&= container.text.includes(more);
      now.print(more, anew);
    }, state, signal);
    return [el("div", { class: "quiet" }, title), box, since];
  })));
  return node;
}
