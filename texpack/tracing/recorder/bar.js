// The bar that tells a person that the page is being recorded, and lets them stop.

const bar = { host: null };

function makeBar(onStop) {
  const make = (tag, fields, style) => {
    const element = Object.assign(document.createElement(tag), fields);
    element.style.cssText = style;
    return element;
  };
  bar.host = make("div", { id: "texpack-bar" }, `all: initial; position: fixed; right: 0; bottom: 0; z-index: 2147483647;
    display: flex; gap: 12px; align-items: center; box-sizing: border-box; max-width: min(100vw, 36em); padding: 8px 12px;
    color-scheme: light dark; background: Canvas; color: CanvasText; border: 2px solid #d62828; font: 14px system-ui, sans-serif`);
  bar.text = make("span", { role: "status" }, "overflow-wrap: anywhere");
  bar.stop = make("button", { id: "texpack-stop", textContent: "Stop" }, "font: inherit; min-height: 44px; padding: 0 16px");
  bar.link = make("a", { id: "texpack-download", href: "#", download: "run.trace", textContent: "Download", hidden: true }, "padding: 12px 0");
  bar.host.attachShadow({ mode: "open" }).append(bar.text, bar.stop, bar.link);
  listen(bar.stop, "click", onStop);
  for (const type of [...BY_HAND, "keyup", "mouseup", "pointerup", "touchend"]) listen(bar.host, type, (event) => event.stopPropagation());
}

function show(text) {
  if (!bar.host) return;
  if (bar.text.textContent !== text) bar.text.textContent = text;
  bar.stop.hidden = !recording.isOn;
  if (!bar.host.isConnected && document.body) document.documentElement.append(bar.host);
}
