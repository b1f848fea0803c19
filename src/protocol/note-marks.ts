// What stands around a note in a prompt.
export const NOTE_OPENING = "<app_note>\n";
export const NOTE_CLOSING = "\n</app_note>";
