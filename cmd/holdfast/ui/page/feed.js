// A browser opens only six connections to one server. So one tab holds the stream, and passes it on to the others.

const silenceMs = 15_000, retryMs = 2000;
const tabs = new BroadcastChannel("holdfast");

// subscribe calls show with each overview, and lost when they stop coming.
export function subscribe(show, lost) {
  let latest, isLost = false, watchdog;

  function hear(message) {
    clearTimeout(watchdog);
    if (message.kind === "lost") {
      isLost = true;
      return lost();
    }
    watchdog = setTimeout(() => hear({ kind: "lost" }), silenceMs);
    latest = message.view ?? latest;
    if (latest && (message.view || isLost)) show(latest);
    isLost = false;
  }

  function lead() {
    const pass = message => {
      tabs.postMessage(message);
      hear(message);
    };
    tabs.onmessage = () => latest && !isLost && tabs.postMessage({ kind: "view", view: latest });
    // A browser gives up on a stream that was refused, as at a rate limit.
    const connect = () => {
      const events = new EventSource("events");
      const again = delayMs => {
        events.close();
        setTimeout(connect, delayMs);
      };
      events.onmessage = event => pass({ kind: "view", view: JSON.parse(event.data) });
      events.addEventListener("ping", () => pass({ kind: "ping" }));
      events.addEventListener("renew", () => again(0));
      events.onerror = () => {
        pass({ kind: "lost" });
        again(retryMs);
      };
    };
    connect();
    // The lock is held until the tab goes, and then another takes over.
    return new Promise(() => {});
  }

  tabs.onmessage = event => event.data.kind !== "hello" && hear(event.data);
  tabs.postMessage({ kind: "hello" });
  hear({ kind: "ping" });
  navigator.locks.request("holdfast", lead);
}
