// Pointing at an element lights its slot, and the reverse. One listener serves every picture on the page.
if (!window.texpackListens) {
  window.texpackListens = true;
  document.addEventListener("pointerover", ({ target }) => {
    const slot = target.closest?.(".texpack .slot[title]");
    if (!slot) return;
    const picture = slot.closest(".texpack");
    for (const lit of picture.querySelectorAll(".lit")) lit.classList.remove("lit");
    const element = slot.dataset.element;
    for (const twin of element ? picture.querySelectorAll(`[data-element="${element}"]`) : [slot]) {
      twin.classList.add("lit");
      if (twin !== slot) reveal(twin);
    }
    picture.querySelector(".pointer").textContent = slot.title;
  });

  // scrollIntoView would move the page too, from under the pointer.
  function reveal(twin) {
    const panel = twin.closest(".scroll");
    const inner = twin.getBoundingClientRect(), outer = panel.getBoundingClientRect();
    if (inner.top < outer.top || inner.bottom > outer.bottom) panel.scrollTop += inner.top - outer.top - outer.height / 2;
    if (inner.left < outer.left || inner.right > outer.right) panel.scrollLeft += inner.left - outer.left - outer.width / 2;
  }
}
