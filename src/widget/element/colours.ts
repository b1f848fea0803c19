// A site may set only some of the colours. The rest are made to go with those, so that all text can be read.

type Rgb = number[];

/** A little over the 4.5 that WCAG asks for, as a notice tints its ground. */
const CONTRAST = 5;
const BLACK = [0, 0, 0];
const WHITE = [1, 1, 1];
/** Each colour of text, and the variable by which a site can set it. */
const INKS = { text: "text", muted: "muted", good: "success", warn: "warning", bad: "danger", ink: "link" };

/** Overrides the variables of theme.css on the frame. A colour that the site has set is left as it is. */
export function fitColours(frame: HTMLElement): void {
  const { style } = frame;
  const computed = getComputedStyle(frame);
  const isSet = (name: string): boolean => computed.getPropertyValue(`--belay-${name}`) !== "";
  const write = (name: string, rgb: Rgb): void => style.setProperty(`--${name}`, `color(srgb ${rgb.join(" ")})`);
  function read(name: string): Rgb {
    // However a colour was written, a mix in sRGB is computed as "color(srgb r g b / alpha)".
    style.color = `color-mix(in srgb, var(--${name}), var(--${name}))`;
    return computed.color.match(/-?[\d.]+(e-\d+)?/g)?.map(Number) ?? BLACK;
  }

  style.cssText = "";
  if (!isSet("on-accent")) write("on-accent", opposite(read("accent")));
  // A button under the pointer moves away from the colour of its text.
  write("off-accent", opposite(read("on-accent")));
  const [, , , alpha = 1] = read("background");
  // Most of a see-through background is the page's, which cannot be known.
  if (alpha < 0.5 || !(isSet("background") || isSet("text") || isSet("accent"))) return;
  if (isSet("background")) style.colorScheme = opposite(read("background")) === WHITE ? "dark" : "light";
  else if (isSet("text")) style.colorScheme = opposite(read("text")) === WHITE ? "light" : "dark";

  const background = read("background");
  const pole = opposite(background);
  if (isSet("background")) {
    // A mid-tone has no contrast to spare, so its wells go the other way.
    if (!isSet("surface"))
      write("surface", mix(background, contrast(background, pole) > 7 ? pole : opposite(pole), 0.06));
    if (!isSet("border")) write("border", mix(background, pole, 0.16));
  }
  const grounds = [background, read("surface")];
  for (const [name, setting] of Object.entries(INKS)) {
    if (isSet(setting)) continue;
    let ink = read(name);
    for (let step = 0; step < 50 && grounds.some((ground) => contrast(ink, ground) < CONTRAST); step++)
      ink = mix(ink, pole, 0.1);
    write(name, ink);
  }
}

function luminance(rgb: Rgb): number {
  const [r = 0, g = 0, b = 0] = rgb.map((part) => (part > 0.04045 ? ((part + 0.055) / 1.055) ** 2.4 : part / 12.92));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
}

function contrast(one: Rgb, other: Rgb): number {
  const ratio = (luminance(one) + 0.05) / (luminance(other) + 0.05);
  return Math.max(ratio, 1 / ratio);
}

/** Black or white, whichever stands out more. */
function opposite(rgb: Rgb): Rgb {
  return contrast(rgb, WHITE) > contrast(rgb, BLACK) ? WHITE : BLACK;
}

function mix(from: Rgb, to: Rgb, share: number): Rgb {
  return to.map((part, index) => from[index]! + (part - from[index]!) * share);
}
