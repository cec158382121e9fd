// Keeps track of all that could make the page do more work. Each is `{ text, kind, inMs }`, of one of four kinds:
//   "due"      comes by itself, in `inMs`
//   "loop"     has come before, as has a timer that is set again from the same place in the code
//   "control"  is an element's or an object's handler that has never run
//   "ambient"  is the same for the whole window, as libraries and extensions set them

const underWay = new Set();
const firedPlaces = new Set();
const timedSignals = new Map();

function begin(text, delay = 0, place = null) {
  const work = { text, place, dueAt: performance.now() + delay };
  underWay.add(work);
  return work;
}

function hookTimer(owner, set, clear, timers, name = (delay) => `a timer (${set}, ${delay / 1000} s)`) {
  hook(owner, set, (proceed, [callback, ...rest]) => {
    if (!recording.isOn) return proceed();
    const delay = Number(rest[0]) || 0, work = begin(name(delay), delay, new Error().stack);
    const fired = () => {
      firedPlaces.add(work.place);
      if (set !== "setInterval") underWay.delete(work), timers.delete(id);
    };
    const isFunction = typeof callback === "function";
    const id = isFunction ? proceed([hooked(callback, (run) => (fired(), run())), ...rest]) : proceed();
    if (!isFunction) realTimeout(fired, delay);
    timers.set(id, work);
    return id;
  });
  after(owner, clear, (_, [id]) => (underWay.delete(timers.get(Number(id))), timers.delete(Number(id))));
}

const clockTimers = new Map(); // clearTimeout and clearInterval each clear both.
hookTimer(globalThis, "setTimeout", "clearTimeout", clockTimers);
hookTimer(globalThis, "setInterval", "clearInterval", clockTimers);
hookTimer(globalThis, "requestAnimationFrame", "cancelAnimationFrame", new Map(), () => "an animation frame");
hookTimer(globalThis, "requestIdleCallback", "cancelIdleCallback", new Map(), () => "an idle callback");
hookTimer(globalThis.HTMLVideoElement?.prototype, "requestVideoFrameCallback", "cancelVideoFrameCallback", new Map(), () => "a video frame");

for (const [text, owner, ...names] of [
  ["a download", globalThis, "fetch"],
  ["a download", Response.prototype, "arrayBuffer", "blob", "bytes", "json", "text"],
  ["a download", ReadableStreamDefaultReader.prototype, "read"],
  ["a download", globalThis.Cache?.prototype, "add", "addAll", "put"],
  ["an image", globalThis.HTMLImageElement?.prototype, "decode"],
  ["a video", globalThis.HTMLMediaElement?.prototype, "play"],
  ["the camera or microphone", globalThis.MediaDevices?.prototype, "getUserMedia", "getDisplayMedia"],
  ["WebAssembly to compile", globalThis.WebAssembly, "compile", "compileStreaming", "instantiate", "instantiateStreaming"],
  ["a scheduled task", globalThis.Scheduler?.prototype, "postTask", "yield"],
]) {
  for (const name of names) {
    hook(owner, name, (proceed) => {
      const promise = proceed(), work = begin(text);
      return promise.finally(() => underWay.delete(work));
    });
  }
}

after(XMLHttpRequest.prototype, "send", (request) => {
  if (request.readyState === request.DONE) return;
  const work = begin("a download");
  listen(request, "loadend", () => underWay.delete(work), { once: true });
});

// Its abort is harmless to a download, but it is a timer to a page that listens.
after(AbortSignal, "timeout", (_, [delay], signal) => timedSignals.set(signal, performance.now() + delay));

const connections = new Set();
for (const name of ["WebSocket", "EventSource"]) after(globalThis, name, (_, given, made) => connections.add(made));

// Any event that the browser sends may start work, except failures, endings, and messages between parts of the page.
const HARMLESS = new Set(`abort beforeunload blocked cancel close contextlost contextrestored error message messageerror
  pagehide pageshow progress rejectionhandled resize timeout unhandledrejection unload upgradeneeded versionchange
  visibilitychange`.split(/\s+/));
const LOADING = ["load", "readystatechange"];
const UNLISTED = /^(touch|composition|focusin|focusout)/; // the browser's events that have no `on` property
const BY_HAND = ["click", "keydown", "mousedown", "pointerdown", "touchstart", "change", "drop"];
const watched = new WeakMap(); // by target and type
const neverRun = new Set();
let isUsed = false; // whether a person has worked one of the page's handlers

const isWholePage = (target) => [globalThis, globalThis.document, globalThis.document?.body].includes(target);

function handlersOf(target, type) {
  if (!watched.has(target)) watched.set(target, new Map());
  const byType = watched.get(target);
  if (byType.has(type)) return byType.get(type).handlers;
  const entry = { target, type, handlers: new Set(), once: new Set() };
  byType.set(type, entry);
  const isPagesLoad = LOADING.includes(type) && isWholePage(target);
  const isInPage = isWholePage(target) || target.nodeType > 0; // Any element's events bubble up to it.
  const isBrowsers = `on${type}` in target || (isInPage && !isWorker && (`on${type}` in HTMLElement.prototype || UNLISTED.test(type)));
  if (isBrowsers && !isPagesLoad && !HARMLESS.has(type)) neverRun.add(entry);
  listen(target, type, (event) => {
    if (event.target === bar.host || !entry.handlers.size) return;
    if (event.isTrusted || !isInPage) neverRun.delete(entry); // A page that works its own control has tried only one use.
    for (const handler of entry.once) entry.handlers.delete(handler);
    entry.once.clear();
    isUsed ||= event.isTrusted && BY_HAND.includes(type);
    markActive();
  }, { capture: true, passive: true });
  return entry.handlers;
}

after(EventTarget.prototype, "addEventListener", (target, [type, handler, options]) => {
  if (!handler) return;
  handlersOf(target, String(type)).add(handler);
  if (options?.once) watched.get(target).get(String(type)).once.add(handler);
});
after(EventTarget.prototype, "removeEventListener", (target, [type, handler]) => watched.get(target)?.get(type)?.handlers.delete(handler));

const interfaces = Object.getOwnPropertyNames(globalThis).map((name) => Object.getOwnPropertyDescriptor(globalThis, name).value?.prototype);
for (const owner of new Set([globalThis, ...interfaces.filter((each) => each instanceof EventTarget)])) {
  for (const name of Object.getOwnPropertyNames(owner).filter((each) => each.startsWith("on"))) {
    afterAccess(owner, name, "set", (target, [handler]) => handlersOf(target, name.slice(2))[handler ? "add" : "delete"](name));
  }
}

function noteMarkup(element) {
  if (element.httpEquiv?.toLowerCase() === "refresh") begin("the page to refresh", 1000 * parseFloat(element.content) || 0);
  for (const name of element.getAttributeNames()) if (name.startsWith("on")) handlersOf(element, name.slice(2)).add(name);
  if (element.protocol === "javascript:") handlersOf(element, "click").add("href");
}

function watchMarkup(root) {
  new MutationObserver((changes) => guarded(() => {
    for (const { type, target, attributeName, addedNodes } of changes) {
      if (type === "attributes" && attributeName.startsWith("on")) noteMarkup(target);
      for (const node of addedNodes) if (node instanceof Element) [node, ...node.querySelectorAll("*")].forEach(noteMarkup);
    }
  })).observe(root, { subtree: true, childList: true, attributes: true });
}

const outOfView = new Set();
let isLoading = !isWorker && document.readyState !== "complete";
if (!isWorker) {
  keepListening(globalThis, "load", () => (isLoading = false));
  watchMarkup(document);
  after(Element.prototype, "attachShadow", (_, given, root) => watchMarkup(root));
  const observe = IntersectionObserver.prototype.observe;
  const viewer = new IntersectionObserver((seen) => seen.forEach((each) => each.isIntersecting && outOfView.delete(each.target)));
  after(IntersectionObserver.prototype, "observe", (_, [element]) => (outOfView.add(element), observe.call(viewer, element)));
}

const nameOf = (target) => (target.localName ? `<${target.localName}${target.id ? ` id="${target.id}"` : ""}>` : target.constructor.name);

function ownPending() {
  const now = performance.now(), all = [];
  const add = (kind, text, inMs = 0) => all.push({ kind, text, inMs });
  if (isLoading) add("due", "the page to load");
  for (const { text, place, dueAt } of underWay) add(firedPlaces.has(place) ? "loop" : "due", text, dueAt - now);
  for (const [signal, dueAt] of timedSignals) {
    if (signal.aborted) timedSignals.delete(signal);
    else if (watched.get(signal)?.get("abort")?.handlers.size) add("due", "a timer (AbortSignal.timeout)", dueAt - now);
  }
  for (const each of connections) if (each.readyState !== each.CLOSED) add("loop", `a message from ${each.url}`);
  for (const each of globalThis.document?.getAnimations() ?? []) {
    if (each.playState === "running" && each.effect?.getComputedTiming().endTime < Infinity) add("loop", "an animation to end");
  }
  for (const { target, type, handlers } of neverRun) {
    if (handlers.size) add(isWholePage(target) ? "ambient" : "control", `the ${type} event of ${nameOf(target)}`);
  }
  for (const element of outOfView) add("control", `${nameOf(element)} to come into view`);
  return all;
}
