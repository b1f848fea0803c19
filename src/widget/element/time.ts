const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

/** Such as "in 3 hours" or "2 days ago", in the page's language. A wait is rounded up. */
export function relativeTime(seconds: number): string {
  const [unit, size] = UNITS.find(([, each]) => Math.abs(seconds) > each) ?? (["second", Infinity] as const);
  const format = (language?: string): string =>
    new Intl.RelativeTimeFormat(language, { numeric: size === Infinity ? "auto" : "always" }).format(
      Math.ceil(seconds / size),
      unit,
    );
  try {
    return format(document.documentElement.lang);
  } catch {
    return format();
  }
}
