// Sends the records to texpack or keeps them for download, and decides when the recording ends.

const FORMAT = "texpack trace 2\n";
const TICK_MS = 100, SETTLE_MS = 500, PATIENCE_MS = 10000;
const BATCH_BYTES = 16 << 20, BEACON_BYTES = 64 << 10, MAX_NAMED = 3;

const session = {
  sent: 0, // bytes that texpack has
  status: "", deadline: Infinity, wake() {},
  hasLoop: false, // at the last tick
  isFinished: false, wantsDownload: false,
  ending: null, // `{ isByUser }`, with a `problem` to record if the page is not done
};
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const namesOf = (pending) => [...new Set(pending.map(({ text }) => text))];

function statusOf(pending) {
  const names = namesOf(pending.filter(({ kind }) => kind !== "ambient"));
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : "";
  const counts = recording.draws ? `${counted(recording.ops, "op")} so far.` : "waiting for work on the GPU.";
  return names.length ? `${counts} The page waits for ${names.slice(0, MAX_NAMED).join(", ").slice(0, 500)}${more}.` : counts;
}

// A batch says where it starts, so one that is sent twice is written once.
const address = (state) => `${settings.url}records?${new URLSearchParams({ load: scope, start: session.sent, state, status: session.status, isUsed })}`;

function markSent(end) {
  while (session.sent < end) session.sent += recording.parts.shift().size;
}

async function send(state) {
  do {
    let bytes = 0, count = 0;
    while (count < recording.parts.length && bytes < BATCH_BYTES) bytes += recording.parts[count++].size;
    const end = session.sent + bytes, url = address(count < recording.parts.length ? "working" : state);
    const response = await realFetch(url, { method: "POST", body: new Blob(recording.parts.slice(0, count)) });
    if (!response.ok) throw new Error(response.statusText);
    markSent(end);
  } while (recording.parts.length);
}

// For the two moments when the page must not go on first. Returns texpack's answer.
function sendNow() {
  const request = new XMLHttpRequest(), body = new Blob(recording.parts);
  request.open("POST", address("working"), false);
  request.send(body);
  markSent(session.sent + body.size);
  return JSON.parse(request.responseText);
}

// Time counts in ticks, so a page that is busy computing is not quiet.
async function tick() {
  await new Promise((resolve) => realTimeout((session.wake = resolve), TICK_MS));
  recording.idleMs += TICK_MS;
  recording.staleMs += TICK_MS;
  for (const child of children.values()) child.silentMs += TICK_MS;
  const pending = guarded(allPending) ?? [];
  if (pending.some(({ kind, inMs, isWorking }) => isWorking || (kind === "due" && performance.now() + inMs < session.deadline))) {
    recording.staleMs = 0;
    markActive();
  }
  // What follows a loop or an animation gets the full quiet time to start.
  const hasLoop = pending.some(({ kind }) => kind === "loop");
  if (session.hasLoop && !hasLoop) markActive();
  session.hasLoop = hasLoop;
  return pending;
}

// A loop may never end, so it is followed only while it brings something new.
function isOver(pending) {
  if (settings.quietSeconds === null || (!settings.isHeadless && (pending.length || !recording.draws))) return false;
  const quietMs = 1000 * settings.quietSeconds, patienceMs = Math.max(quietMs, PATIENCE_MS);
  if (pending.some(({ kind }) => kind === "loop")) return recording.staleMs >= patienceMs && recording.idleMs >= SETTLE_MS;
  return recording.idleMs >= (recording.draws || recording.hasProblem ? quietMs : patienceMs);
}

// A person who stops a loop has seen it run, and one who has used the page knows which of its controls matter.
function writePending({ isByUser, problem }, ...more) {
  requireRecorders();
  const pending = allPending(), isBusy = recording.idleMs < SETTLE_MS || pending.some(({ kind }) => kind === "due" || kind === "loop");
  const missed = pending.filter(({ kind }) => !isByUser || kind === "due" || (kind === "control" && !isUsed));
  if (problem && isBusy) complain(problem);
  write({ type: "pending", texts: [...more, ...namesOf(missed)], stopped: Boolean(isByUser) && pending.some(({ kind }) => kind === "loop") });
}

function end(ending) {
  session.ending ??= ending;
  guarded(() => writePending(ending));
  recording.isOn = false;
  session.wake();
}

async function record() {
  while (recording.isOn) {
    const pending = await tick(), status = statusOf(pending), isNews = status !== session.status;
    session.status = status;
    show(`texpack is recording: ${status}`);
    if (recording.deferred.length) catchUp(recording.idleMs >= SETTLE_MS ? 4 * TICK_MS : 0);
    if (isOver(pending)) end({});
    if (settings.url && (isNews || recording.parts.length)) await send("working");
    if (!settings.url) bar.link.hidden = !recording.draws || recording.idleMs < 4 * SETTLE_MS;
  }
  session.status = "Reading the last results.";
  for (const finished = finish(); !(await within(TICK_MS, finished)); ) if (settings.url && recording.parts.length) await send("working");
  while (recording.deferred.length) {
    session.status = `${counted(recording.deferred.length, "op")} left to compute on the CPU.`;
    show(`texpack is finishing: ${session.status}`);
    catchUp(4 * TICK_MS);
    await (settings.url ? send("working") : tick());
  }
  if (settings.url) await send("done");
  else bar.link.hidden = false;
  session.isFinished = true;
  if (session.wantsDownload) bar.link.click();
  show(`texpack has recorded ${counted(recording.ops, "op")}. ${settings.url ? "The verdict is in the terminal." : ""}`);
}

function offerDownload(event) {
  end({ isByUser: true });
  session.wantsDownload = !session.isFinished;
  if (session.wantsDownload) return event.preventDefault();
  if (bar.link.protocol === "blob:") return;
  write({ type: "end" });
  bar.link.href = URL.createObjectURL(new Blob([FORMAT, ...recording.parts]));
}

// The next load of the page goes on with the same recording.
function followLeaving() {
  let destination = [];
  if (globalThis.navigation) {
    listen(navigation, "navigate", (event) => guarded(() => {
      if (event.destination.sameDocument || event.downloadRequest !== null) return;
      destination = [`${event.destination.url}, where it went`];
      catchUp();
      endProfiles();
      sendNow();
    }));
  }
  keepListening(globalThis, "pagehide", () => guarded(() => {
    if (recording.deferredBytes > BEACON_BYTES) return;
    catchUp();
    endProfiles();
    writePending({ isByUser: !settings.isHeadless }, ...destination);
    navigator.sendBeacon(address("left"), new Blob(recording.parts));
  }));
}

async function reportToParent() {
  while (true) toParent({ pending: await tick(), idleMs: recording.idleMs, isUsed });
}

if (toParent) {
  reportToParent();
} else {
  if (!settings.isHeadless) makeBar(() => end({ isByUser: true }));
  if (settings.url) {
    const answer = sendNow();
    session.deadline = performance.now() + 1000 * (answer.secondsLeft ?? Infinity);
    isUsed = answer.isUsed; // The control may have been what loaded this page.
    realFetch(`${settings.url}ending?load=${scope}`).then((response) => response.json()).then(end, () => {});
    followLeaving();
  } else {
    listen(bar.link, "click", offerDownload);
  }
  record().catch((error) => {
    recording.isOn = false;
    show(`texpack is no longer recording: ${error.message}`);
  });
}
if (settings.url && !isWorker) document.currentScript?.remove();
