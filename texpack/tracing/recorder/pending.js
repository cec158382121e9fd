// Keeps track of all that could make the page do more work. Each is `{ text, kind, inMs }`, of one of four kinds:
//   "due"      comes by itself, in `inMs`
//   "loop"     has come before, as has a timer that is set again from the same place in the code.
//              One that `isWorking` is waited for, however long it takes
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
  ["an image", globalThis, "createImageBitmap"],
  ["a file", Blob.prototype, "arrayBuffer", "bytes", "text"],
  ["audio", globalThis.BaseAudioContext?.prototype, "decodeAudioData"],
  ["audio", globalThis.OfflineAudioContext?.prototype, "startRendering"],
  ["cryptography", globalThis.SubtleCrypto?.prototype, "decrypt", "deriveBits", "deriveKey", "digest", "encrypt", "generateKey", "verify"],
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

const awaitedGpu = new Set();
for (const [kind, ...names] of [
  ["GPU", "requestAdapter"], ["GPUAdapter", "requestDevice"], ["GPUBuffer", "mapAsync"], ["GPUQueue", "onSubmittedWorkDone"],
  ["GPUDevice", "createComputePipelineAsync", "createRenderPipelineAsync", "popErrorScope"], ["GPUShaderModule", "getCompilationInfo"],
]) {
  for (const name of names) {
    hook(globalThis[kind]?.prototype, name, (proceed) => {
      const promise = proceed();
      awaitedGpu.add(promise);
      return promise.finally(() => (awaitedGpu.delete(promise), markActive()));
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
  pagehide pageshow progress rejectionhandled timeout uncapturederror unhandledrejection unload upgradeneeded versionchange`.split(/\s+/));
// A person ends a dialog, and another tab may send on a channel.
const isHarmless = (target, type) => HARMLESS.has(type) &&
  !(target.localName === "dialog" && ["cancel", "close"].includes(type)) && !(target instanceof BroadcastChannel && type === "message");
const LOADING = ["load", "readystatechange"];
const UNLISTED = /^(touch|composition|focusin|focusout)/; // the browser's events that have no `on` property
const BY_HAND = ["click", "keydown", "mousedown", "pointerdown", "touchstart", "change", "drop", "submit"];
const watched = new WeakMap(); // by target and type
const neverRun = new Set();
// These come again, however long it takes, for as long as their source runs.
const RUNNING = new Map(Object.entries({
  animationiteration: (target) => (target.document ?? target).getAnimations?.({ subtree: true }).some((each) => each.playState === "running"),
  dataavailable: (target) => target.state === "recording",
  ended: (target) => target.paused === false,
}));
const repeating = new Set();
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
  if (isBrowsers && !isPagesLoad && !isHarmless(target, type)) neverRun.add(entry);
  if (RUNNING.has(type)) repeating.add(entry);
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
after(globalThis.MediaQueryList?.prototype, "addListener", (target, [handler]) => handler && handlersOf(target, "change").add(handler));
after(globalThis.MediaQueryList?.prototype, "removeListener", (target, [handler]) => handlersOf(target, "change").delete(handler));

// A headless browser has no position, so the handler is as one that has never run.
const unanswered = new Set();
for (const name of ["getCurrentPosition", "watchPosition"]) {
  hook(globalThis.Geolocation?.prototype, name, (proceed, [callback, ...rest]) => {
    if (typeof callback !== "function") return proceed();
    unanswered.add(callback);
    return proceed([hooked(callback, (run) => (unanswered.delete(callback), run())), ...rest]);
  });
}

const interfaces = Object.getOwnPropertyNames(globalThis).map((name) => Object.getOwnPropertyDescriptor(globalThis, name).value?.prototype);
for (const owner of new Set([globalThis, ...interfaces.filter((each) => each instanceof EventTarget)])) {
  for (const name of Object.getOwnPropertyNames(owner).filter((each) => each.startsWith("on"))) {
    afterAccess(owner, name, "set", (target, [handler]) => handlersOf(target, name.slice(2))[handler ? "add" : "delete"](name));
  }
}

const parseUrl = (href) => Object.assign(document.createElement("a"), { href }); // Unlike URL, it never throws.
const pathOf = ({ origin, pathname }) => origin + pathname.replace(/index\.html$/, "");

// A link or form that loads this page with other parameters is a control, though it has no handler.
function noteReload(element) {
  const isForm = element.localName === "form";
  if (!isForm && !element.matches("a, area")) return;
  const url = parseUrl(element.getAttribute(isForm ? "action" : "href") || location.href);
  const changes = isForm ? element.getAttribute("method") !== "dialog" : url.search !== location.search;
  if (changes && pathOf(url) === pathOf(location)) handlersOf(element, isForm ? "submit" : "click").add("reload");
}

function noteMarkup(element) {
  if (element.httpEquiv?.toLowerCase() === "refresh") begin("the page to refresh", 1000 * parseFloat(element.content) || 0);
  for (const name of element.getAttributeNames()) if (name.startsWith("on")) handlersOf(element, name.slice(2)).add(name);
  if (element.protocol === "javascript:") handlersOf(element, "click").add("href");
  noteReload(element);
}

const observeChanges = globalThis.MutationObserver?.prototype.observe;

function watchMarkup(root) {
  observeChanges.call(new MutationObserver((changes) => guarded(() => {
    for (const { type, target, attributeName, addedNodes } of changes) {
      if (type === "attributes" && /^(on|href$|action$)/.test(attributeName)) noteMarkup(target);
      for (const node of addedNodes) if (node instanceof Element) [node, ...node.querySelectorAll("*")].forEach(noteMarkup);
    }
  })), root, { subtree: true, childList: true, attributes: true });
}

const views = new Map(); // by the page's IntersectionObserver
const mutables = new Map(); // by the page's MutationObserver
const EDITABLE = "details, dialog, [contenteditable]"; // A person changes these without any handler.

// An element is in view once it has reached the observer's last threshold.
function viewOf(observer) {
  if (views.has(observer)) return views.get(observer);
  const { root, rootMargin, thresholds } = observer, threshold = thresholds.at(-1), outOfView = new Set();
  const see = ({ target, isIntersecting, intersectionRatio }) => isIntersecting && intersectionRatio >= threshold && outOfView.delete(target);
  const viewer = new IntersectionObserver((seen) => seen.forEach(see), { root, rootMargin, threshold });
  return views.set(observer, { viewer, outOfView }).get(observer);
}

let isLoading = !isWorker && document.readyState !== "complete";
if (!isWorker) {
  keepListening(globalThis, "load", () => (isLoading = false));
  watchMarkup(document);
  after(Element.prototype, "attachShadow", (_, given, root) => watchMarkup(root));
  const observe = IntersectionObserver.prototype.observe;
  after(IntersectionObserver.prototype, "observe", (observer, [element]) => {
    viewOf(observer).outOfView.add(element);
    observe.call(viewOf(observer).viewer, element);
  });
  after(IntersectionObserver.prototype, "unobserve", (observer, [element]) => views.get(observer)?.outOfView.delete(element));
  after(IntersectionObserver.prototype, "disconnect", (observer) => views.delete(observer));
  after(MutationObserver.prototype, "observe", (observer, [node, { subtree }]) => {
    mutables.set(observer, [...(mutables.get(observer) ?? []), { node, subtree }]);
  });
  after(MutationObserver.prototype, "disconnect", (observer) => mutables.delete(observer));
}

const nameOf = (target) => (target.localName ? `<${target.localName}${target.id ? ` id="${target.id}"` : ""}>` : target.constructor.name);

function ownPending() {
  const now = performance.now(), all = [];
  const add = (kind, text, inMs = 0) => all.push({ kind, text, inMs });
  if (isLoading) add("due", "the page to load");
  for (const { text, place, dueAt } of underWay) add(firedPlaces.has(place) ? "loop" : "due", text, dueAt - now);
  if (awaitedGpu.size) all.push({ kind: "loop", text: "the GPU", isWorking: true });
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
  for (const { target, type, handlers } of repeating) {
    if (handlers.size && RUNNING.get(type)(target)) add("loop", `the ${type} event of ${nameOf(target)}`);
  }
  for (const { outOfView } of views.values()) for (const element of outOfView) add("control", `${nameOf(element)} to come into view`);
  for (const { node, subtree } of [...mutables.values()].flat()) {
    const element = node.matches?.(EDITABLE) ? node : subtree && node.querySelector?.(EDITABLE);
    if (element) add("control", `a change of ${nameOf(element)}`);
  }
  if (unanswered.size) add("control", "the device's position");
  return all;
}
