// Workers and frames. Each that has the recorder hands up its records, and says at every tick what it has pending.

const SILENCE_MS = 300, FINISH_MS = 30000;
const children = new Map(); // by Worker or window

// Whether the promise settles in that time.
const within = (milliseconds, promise) => Promise.race([promise.then(() => true), new Promise((resolve) => realTimeout(resolve, milliseconds, false))]);

// Returns what takes the child's messages.
function adopt(key) {
  const child = { pending: [], silentMs: Infinity, hasRecords: false, holdsMore: false, noun: key.window ? "a frame" : "a worker", ...Promise.withResolvers() };
  children.set(key, child);
  return ({ records, isClosed, ...status }) => {
    if (!recording.isOn && !child.isFinishing) return;
    Object.assign(child, { silentMs: 0 }, status);
    child.hasRecords ||= Boolean(records);
    child.holdsMore ||= Boolean(records?.some(([{ type }]) => type === "begin" || type === "run"));
    isUsed ||= Boolean(status.isUsed);
    recording.idleMs = Math.min(recording.idleMs, status.idleMs ?? 0);
    for (const [fields, data] of records ?? []) write(fields, data);
    if (isClosed) children.delete(key), child.resolve();
  };
}

// Snapshots and profiles come late, so the end waits for them, here and in each child that has used WebGPU.
function finish() {
  recording.isOn = false;
  const own = finishers.reduce((earlier, finisher) => earlier.then(finisher), Promise.resolve());
  const all = Promise.all([own, ...[...children.keys()].map(finishChild)]).catch((error) => write({ type: "problem", text: `The recorder failed: ${error.stack ?? error}` }));
  return within(FINISH_MS, all);
}

async function finishChild(key) {
  const child = children.get(key);
  if (!child?.holdsMore || key.closed) return;
  child.isFinishing = true;
  if (key.window) key.texpackFinish();
  else key.postMessage({ texpack: "finish" });
  await child.promise;
}

const finishAsChild = () => finish().then(() => toParent({ isClosed: true }));
if (!isWorker) Object.defineProperty(globalThis, "texpackFinish", { value: finishAsChild });
else listen(globalThis, "message", (event) => event.data?.texpack && (event.stopImmediatePropagation(), finishAsChild()), true);

function allPending() {
  const all = ownPending();
  for (const [key, { pending, silentMs, hasRecords, noun }] of children) {
    if (key.closed) continue;
    all.push(...pending);
    if (silentMs > SILENCE_MS) all.push({ kind: hasRecords ? "loop" : "due", text: `${noun} that is busy`, inMs: 0 });
  }
  return all;
}

// The server puts the recorder before a worker's script, but knows such a request only from a secure origin.
after(globalThis, "Worker", (_, [url], worker) => {
  const isServed = settings.url && isSecureContext && new URL(url, location.href).href.startsWith(`${location.origin}/`);
  const receive = adopt(worker);
  listen(worker, "message", (event) => {
    if (event.data?.texpack || terminated.has(worker)) event.stopImmediatePropagation();
    if (event.data?.texpack) receive(event.data.texpack);
  }, true);
  listen(worker, "error", (event) => {
    if (!event.message) couldNotLoad(url), children.delete(worker);
    else complain(`The page threw: ${event.message}`);
  });
  if (!isServed) omit("what a worker did, as its script was not served by texpack on loopback."), children.delete(worker);
});
const terminated = new WeakSet();
hook(globalThis.Worker?.prototype, "terminate", (proceed, _, worker) => {
  const close = () => (children.delete(worker), proceed());
  terminated.add(worker);
  if (children.get(worker)?.holdsMore) track(within(FINISH_MS, finishChild(worker)).then(close));
  else close();
});
if (isWorker) hook(globalThis, "close", (proceed) => void (gpuWork.size || ortBuilds.length ? finishAsChild().then(() => proceed()) : (toParent({ isClosed: true }), proceed())));

after(globalThis, "SharedWorker", () => omit("what a shared worker did."));
after(globalThis.ServiceWorkerContainer?.prototype, "register", () => omit("what a service worker did."));
after(globalThis, "open", () => omit("what another window did."));

function requireRecorder(frame) {
  try {
    if (frame.texpackNote) return;
  } catch {} // It is of another origin.
  omit("what a frame did, as it had not loaded, or its page was not served by texpack.");
}

if (!isWorker) {
  Object.defineProperty(globalThis, "texpackAdopt", { value: adopt });
  const checkFrame = ({ target }) => target.contentWindow && requireRecorder(target.contentWindow);
  keepListening(document, "load", checkFrame, true);
  after(Element.prototype, "attachShadow", (_, given, root) => listen(root, "load", checkFrame, true));
}

// A frame that is still loading has had no load event.
function requireRecorders() {
  for (let n = 0; !isWorker && n < window.length; n++) requireRecorder(window[n]);
}
