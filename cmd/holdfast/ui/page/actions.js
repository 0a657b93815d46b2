// The buttons of a unit, and the step that shows what one will do.

import { byId, diff, el, empty, lines } from "./dom.js";
import { load, pathOf, sentence } from "./server.js";

const labels = {
  approve: "Approve deletions", promote: "Promote", sync: "Sync", force: "Force", rollback: "Roll back", unpin: "Unpin",
  freeze: "Freeze", unfreeze: "Unfreeze", suspend: "Suspend", resume: "Resume", restart: "Restart",
};
const dialog = byId("confirm");

// The dialog keeps the action as it was shown, whatever happens behind it.
function confirm(unit, action, done) {
  const reason = action.takesReason && el("input", { id: "reason", placeholder: "Why, for whoever looks next", "aria-label": "Reason", maxlength: 500 });
  const go = el("button", { id: "go", class: `primary ${action.grave ? "bad" : "busy"}` }, labels[action.verb]);
  const cancel = el("button", { id: "cancel", autofocus: "" }, "Cancel"), failure = el("p", { class: "banner bad", role: "alert", hidden: "" });
  cancel.onclick = () => dialog.close();
  go.onclick = async () => {
    go.disabled = true;
    const outcome = await load(pathOf(unit, "actions", action.verb), { method: "POST", body: JSON.stringify({ token: action.token, reason: reason?.value }) });
    if (typeof outcome === "string") Object.assign(failure, { textContent: outcome, hidden: false });
    else dialog.close();
    done(typeof outcome === "string" ? "" : `${labels[action.verb]}: asked.`);
  };
  dialog.replaceChildren(el("div", {}, el("h2", { id: "confirm-title" }, `${labels[action.verb]}: ${unit}`), el("p", {}, action.effect), lines(action.items), diff(action.diff),
    reason, failure, el("div", { class: "buttons end" }, cancel, go)));
  dialog.showModal();
}

// actions takes those of the unit, or a sentence. done is called once one has been tried.
export function actions(unit, all, done) {
  if (typeof all === "string") return all && empty(all);
  const button = action => {
    const node = el("button", { "data-verb": action.verb, "data-key": `do ${action.verb}`, class: action.verb === "approve" || action.verb === "promote" ? "primary busy" : "" }, labels[action.verb]);
    node.disabled = Boolean(action.refusal);
    node.onclick = () => confirm(unit, action, done);
    return node;
  };
  const refusals = Map.groupBy(all.filter(action => action.refusal), action => action.refusal);
  return el("div", { id: "actions" }, el("div", { class: "buttons" }, all.map(button)), [...refusals].map(([why, refused]) =>
    el("p", { class: "quiet" }, refused.length === all.length ? `${sentence(why)}.` : `${refused.map(action => labels[action.verb]).join(", ")}: ${why}.`)));
}
