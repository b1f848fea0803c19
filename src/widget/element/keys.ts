/** Enter and Esc belong to an input method editor while it composes. Safari shows that only in the key code. */
export function isComposing(event: KeyboardEvent): boolean {
  return event.isComposing || (event as { keyCode: number }).keyCode === 229;
}

/** A key handler for a text area, in which Enter submits and Shift+Enter adds a line. */
export function onEnter(submit: (field: HTMLTextAreaElement) => void): (event: KeyboardEvent) => void {
  return (event) => {
    if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return;
    event.preventDefault();
    submit(event.target as HTMLTextAreaElement);
  };
}

/** A key handler for a form that Esc closes. The panel would otherwise take the key to stop the run. */
export function onEscape(close: () => void): (event: KeyboardEvent) => void {
  return (event) => {
    if (event.key !== "Escape" || isComposing(event)) return;
    event.preventDefault();
    event.stopPropagation();
    close();
  };
}
