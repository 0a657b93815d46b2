// Every request but the overview's stream is made here.

// holdfast ui prints a key, without which its page only looks. The key must not stay in the address, which people share.
const address = new URL(location);
if (address.searchParams.has("key")) {
  localStorage.setItem("key", address.searchParams.get("key"));
  address.searchParams.delete("key");
  history.replaceState(history.state, "", address);
}

export const send = (path, options = {}) => fetch(path, { ...options, headers: { "Holdfast-Key": localStorage.getItem("key") ?? "" } });

// load returns what the server has sent, or a sentence that says why it has not.
export async function load(path, options) {
  try {
    const reply = await send(path, options);
    if (!reply.ok) return sentence(await reply.text());
    return reply.status === 204 ? {} : await reply.json();
  } catch {
    return "The page's server does not answer.";
  }
}

export const sentence = text => text && text[0].toUpperCase() + text.slice(1).trim();
export const pathOf = (unit, ...more) => ["units", unit, ...more].map(encodeURIComponent).join("/");

const sessions = new BroadcastChannel("holdfast-session");
sessions.onmessage = () => location.assign("login/over");

export let hasLogin = false;

export async function showWho(node) {
  const { name } = await load("me");
  if (!name) return;
  hasLogin = true;
  const out = Object.assign(document.createElement("button"), { id: "logout", textContent: "Log out" });
  out.onclick = async () => {
    if (typeof await load("logout", { method: "POST" }) === "string") return;
    // Another tab may hold a stream at a replica that has not heard of it.
    sessions.postMessage("over");
    sessions.onmessage();
  };
  node.replaceChildren(Object.assign(document.createElement("span"), { className: "quiet", textContent: name }), out);
}
