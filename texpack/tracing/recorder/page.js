// Notices when the page fails, and when it computes where the recorder cannot follow.

function couldNotLoad(url) {
  const { href, origin } = new URL(url, globalThis.document?.baseURI ?? location.href);
  tell("problem", `The page could not load ${href}`, { other_host: origin !== location.origin });
}

keepListening(globalThis, "error", (event) => {
  if (event.message) complain(`The page threw: ${event.message}`);
  else if (event.target.tagName === "SCRIPT") couldNotLoad(event.target.src);
}, true);
keepListening(globalThis, "unhandledrejection", (event) => complain(`The page threw: ${event.reason}`));

// A page that catches these has most likely not run its model.
after(console, "error", (_, given) => given.filter((each) => each instanceof Error).forEach((error) => complain(`The page logged: ${error}`)));
after(XMLHttpRequest.prototype, "open", (request, [, url]) => listen(request, "loadend", () => {
  if (!request.status || request.status >= 400) couldNotLoad(url);
}, { once: true }));

function onFailure(owner, name, react) {
  hook(owner, name, (proceed, given) => proceed().then(
    (result) => (result.status >= 400 && guarded(() => react(...given)), result),
    (error) => (error?.name !== "AbortError" && guarded(() => react(...given)), Promise.reject(error)),
  ));
}
onFailure(globalThis, "fetch", (request) => couldNotLoad(request?.url ?? request));
onFailure(globalThis.MediaDevices?.prototype, "getUserMedia", () => complain("The page did not get the camera or microphone."));

// Asking is enough. If this browser refuses, the page falls back to code that another browser would not run.
// But a page that does use WebGPU has merely looked around, as transformers.js does.
const LACKED = { gpu: "WebGPU, which the page asked for and this browser lacks.", ml: "WebNN, which the page asked for." };
const WEBNN = "WebNN, which the page used.", askedFor = (what) => tell("omission", what, { unless_dispatched: true });
after(globalThis.GPU?.prototype, "requestAdapter", () => askedFor("WebGPU, which the page asked for and then did not use."));
after(globalThis.ML?.prototype, "createContext", () => omit(WEBNN));

// Only a look-up of what `navigator` lacks gets this far, and it still finds nothing.
const noticing = (lookUp) => (target, name, ...rest) => (Object.hasOwn(LACKED, name) && askedFor(LACKED[name]), lookUp(target, name, ...rest));
Object.setPrototypeOf(Object.getPrototypeOf(navigator), new Proxy({}, { get: noticing(Reflect.get), has: noticing(Reflect.has) }));

// Both engines have a small module for 64-bit integers, which has no memory. One that takes tensors does.
const recordedMemories = { builds: new WeakMap(), starting: null }; // An adapter follows what is computed in these.
afterAccess(globalThis.WebAssembly?.Memory.prototype, "buffer", "get", (memory) => {
  if (recordedMemories.starting) recordedMemories.builds.set(memory, recordedMemories.starting);
  if (!recordedMemories.builds.has(memory)) omit("what the page computed in WebAssembly.");
});

// Nobody is there to answer a headless browser.
if (settings.isHeadless && !isWorker) {
  Object.assign(globalThis, { alert() {}, confirm: () => true, prompt: (question, answer) => answer ?? "" });
}
