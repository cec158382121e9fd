"""What every page of texpack's must satisfy, measured in a browser through Playwright."""

PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}

_FLAWS = r"""(scheme) => {
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  const linear = (value) => (value <= 10 ? value / 3295 : ((value / 255 + 0.055) / 1.055) ** 2.4);
  const light = (colour) => {
    const [red, green, blue] = channels(colour).map(linear);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return channels(colour)[3] === 0 ? behind(element.parentElement) : colour;
  };
  const flaws = new Set(), width = Math.max(document.documentElement.scrollWidth, innerWidth);
  if (width > 390) flaws.add(`the page is ${width} px wide`);
  if (light(behind(document.body)) < 0.1 !== (scheme === "dark")) flaws.add(`the page is not ${scheme}`);
  for (const element of document.body.querySelectorAll("*")) {
    const hasText = [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
    if (!hasText || !element.checkVisibility()) continue;
    const { fontSize, color } = getComputedStyle(element), name = `${element.localName}.${element.className}`;
    const [low, high] = [light(color), light(behind(element))].sort((a, b) => a - b);
    if (parseFloat(fontSize) < 14) flaws.add(`${name} has ${fontSize} text`);
    if ((high + 0.05) / (low + 0.05) < 4.5) flaws.add(`${name} has too little contrast when ${scheme}`);
  }
  return [...flaws];
}"""

_IS_IN_SIGHT = """(element) => {
  const { left, top, width, height } = element.getBoundingClientRect();
  return element.contains(document.elementFromPoint(left + width / 2, top + height / 2));
}"""


def flaws_on_a_phone(page):
    """Sideways scrolling, text under 14 px, and contrast under WCAG's 4.5, in both schemes."""
    flaws = []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        flaws += page.evaluate(_FLAWS, scheme)
    return flaws


def is_in_sight(locator):
    """Its middle is on the screen, and nothing clips or covers it."""
    return locator.evaluate(_IS_IN_SIGHT)
