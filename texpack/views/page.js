// What every page does. A notebook runs this once for each picture, so the listeners are added only the first time.
window.texpackWatchPictures ??= (() => {
  // Pictures: choosing an element lights its slot, and the reverse.

  function choose(slot) {
    const picture = slot.closest(".picture"), element = slot.dataset.element;
    for (const lit of picture.querySelectorAll(".lit")) lit.classList.remove("lit");
    const twins = element ? [...picture.querySelectorAll(`[data-element="${element}"]`)] : [slot];
    for (const twin of twins) twin.classList.add("lit");
    picture.querySelector(".pointer").textContent = slot.title;
    return twins;
  }

  // scrollIntoView would move the page too, from under the pointer. The margin keeps a slot clear of the headers.
  function reveal(slot) {
    const box = slot.closest(".scroll"), inner = slot.getBoundingClientRect(), outer = box.getBoundingClientRect();
    const top = inner.top - outer.top, left = inner.left - outer.left;
    if (top < 30 || top + inner.height > box.clientHeight) box.scrollTop += top - (box.clientHeight - inner.height) / 2;
    if (left < 50 || left + inner.width > box.clientWidth) box.scrollLeft += left - (box.clientWidth - inner.width) / 2;
  }

  function point({ target }) {
    const slot = target.closest?.(".texpack .slot[title]");
    if (slot) choose(slot).filter((twin) => twin !== slot).forEach(reveal);
  }

  function beside(slot, step) {
    const slots = [...slot.closest(".scroll").querySelectorAll(".slot")];
    return slots[slots.indexOf(slot) + step];
  }

  function inNextRow(slot, step) {
    const rows = [...slot.closest(".scroll").querySelectorAll("tr")].filter((row) => row.querySelector(".slot"));
    const row = rows[rows.indexOf(slot.closest("tr")) + step];
    const distance = (other) => Math.abs(other.getBoundingClientRect().left - slot.getBoundingClientRect().left);
    return row && [...row.querySelectorAll(".slot")].sort((a, b) => distance(a) - distance(b))[0];
  }

  const MOVES = { ArrowLeft: [beside, -1], ArrowRight: [beside, 1], ArrowUp: [inNextRow, -1], ArrowDown: [inNextRow, 1] };

  // Each grid is one stop of the Tab key. Arrows move within it, and a notebook must not take them to change cells.
  function move(event) {
    if (!event.target.matches?.(".texpack .side .scroll") || !MOVES[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    const [neighbour, step] = MOVES[event.key], lit = event.target.querySelector(".lit");
    const slot = lit ? neighbour(lit, step) ?? lit : event.target.querySelector(".slot");
    if (!slot) return;
    choose(slot).forEach(reveal);
    slot.scrollIntoView({ block: "nearest" });
  }

  // Rows and commands

  function filter(field) {
    const words = field.value.toLowerCase().split(/\s+/), rows = [...document.querySelectorAll(".texpack .row")];
    for (const row of rows) {
      const text = row.querySelector("summary").textContent.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    field.nextElementSibling.value = field.value && `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
  }

  // navigator.clipboard is missing over plain HTTP, which is how a phone often gets a page.
  function copy(button) {
    getSelection().selectAllChildren(button.previousElementSibling);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }

  // Opening at the fault

  function goTo(element) {
    if (element.closest(".row[hidden]")) {
      const field = document.querySelector(".filter input");
      field.value = "";
      filter(field);
    }
    for (let each = element; each; each = each.parentElement) if (each.matches("details")) each.open = true;
    const twins = element.matches(".slot") ? choose(element) : [];
    twins.forEach(reveal);
    (twins.at(-1) ?? element).scrollIntoView({ block: "nearest" });
    element.querySelector(":scope > summary")?.focus({ preventScroll: true });
  }

  const linked = () => document.getElementById(location.hash.slice(1));

  // A picture has no size until it is shown, as in a closed row.
  const watcher = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      const fault = target.querySelector("[data-fault]");
      if (fault && !target.querySelector(".lit")) choose(fault).forEach(reveal);
    }
  });

  document.addEventListener("pointermove", point);
  document.addEventListener("pointerdown", point);
  document.addEventListener("keydown", move, true);
  document.addEventListener("input", ({ target }) => target.matches(".texpack .filter input") && filter(target));
  document.addEventListener("click", ({ target }) => target.matches(".texpack .command button") && copy(target));

  // Only a page of texpack's own is scrolled, and never a notebook.
  if (document.body.matches(".texpack")) {
    addEventListener("hashchange", () => linked() && goTo(linked()));
    const start = linked() ?? document.querySelector("[data-fault]");
    if (start) goTo(start);
  }
  return () => document.querySelectorAll(".texpack .picture").forEach((picture) => watcher.observe(picture));
})();
window.texpackWatchPictures();
