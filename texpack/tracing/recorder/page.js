// Watches the page for work that is under way, for errors, and for what would escape or end the recording.

globalThis.fetch = function (...given) {
  recording.fetches++;
  markBusy();
  return realFetch(...given).finally(() => recording.fetches--);
};

globalThis.setTimeout = function (work, delay, ...given) {
  recording.lastTimer = Math.max(recording.lastTimer, performance.now() + (Number(delay) || 0));
  return realTimeout(work, delay, ...given);
};

// A worker gets the recorder from texpack's server, which knows its request only from a secure origin.
globalThis.Worker &&= new Proxy(Worker, {
  construct(real, given, made) {
    const isServed = settings.url && isSecureContext && new URL(given[0], location.href).href.startsWith(`${location.origin}/`);
    if (!isServed) omit("what a worker drew, as its script was not served by texpack on loopback.");
    return Reflect.construct(real, given, made);
  },
});

recording.hasLoaded = globalThis.document?.readyState === "complete";
addEventListener("load", () => (recording.hasLoaded = true));
addEventListener("error", (event) => {
  if (event.message) complain(`The page threw: ${event.message}`);
  else if (event.target.tagName === "SCRIPT") complain(`The page could not load ${event.target.src}`);
}, true);
addEventListener("unhandledrejection", (event) => complain(`The page threw: ${event.reason}`));

// Nobody is there to answer a headless browser.
if (settings.seconds && !isWorker) {
  Object.assign(globalThis, { alert() {}, confirm: () => true, prompt: (question, answer) => answer ?? "" });
}

globalThis.navigation?.addEventListener("navigate", (event) => {
  if (!settings.url || !recording.isOn || event.destination.sameDocument || event.downloadRequest !== null) return;
  event.preventDefault();
  stop("The page tried to go to another, so the rest is missing.");
});
