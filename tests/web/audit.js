// Returns what makes a page hard to use: sideways scrolling, faint text, and controls with no name.
() => {
  const found = [];
  if (document.documentElement.scrollWidth > innerWidth) found.push("the page scrolls sideways");

  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const known = {};
  const paint = (colour) => {
    canvas.clearRect(0, 0, 1, 1);
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    return [...canvas.getImageData(0, 0, 1, 1).data];
  };
  const rgba = (colour) => (known[colour] ??= paint(colour));
  const luminance = (colour) => {
    const [red, green, blue] = colour.map((each) => (each <= 10 ? each / 3294 : ((each + 14.025) / 269.025) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const behind = (element) => {
    const colour = rgba(getComputedStyle(element).backgroundColor);
    return colour[3] ? colour : behind(element.parentElement);
  };

  for (const element of document.querySelectorAll("#page :not(svg *, :disabled)")) {
    const text = [...element.childNodes].find((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
    if (!text || !element.checkVisibility()) continue;
    const [one, other] = [rgba(getComputedStyle(element).color), behind(element)].map(luminance);
    const contrast = (Math.max(one, other) + 0.05) / (Math.min(one, other) + 0.05);
    if (contrast < 4.5) found.push(`"${text.data.trim()}" has a contrast of ${contrast.toFixed(1)}`);
  }
  for (const control of document.querySelectorAll("a, button, select, input:not([type=hidden])")) {
    const ownText = control.matches("a, button") && control.textContent.trim();
    if (!ownText && !control.ariaLabel && !control.labels?.length) found.push(`${control.outerHTML} has no name`);
  }
  return found;
};
