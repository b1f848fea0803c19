import type { VNode } from "preact";
import { iconSet } from "./icon-set.tsx";

const RING = "M21 12a9 9 0 1 1-18 0a9 9 0 0 1 18 0";
const PATHS = {
  again: "M19.5 12a7.5 7.5 0 1 1-2.6-5.7L19.5 8.5M19.5 4v4.5H15",
  alert: `${RING}M12 7.5v5.5M12 16.4v.1`,
  ask: `${RING}M9.6 9.6a2.5 2.5 0 1 1 3.6 2.2c-.8.4-1.2.9-1.2 1.7M12 16.6v.1`,
  barred: `${RING}M5.7 5.7l12.6 12.6`,
  bin: "M4.5 7h15M9.5 7V4.5h5V7M6.5 7l.8 12.5h9.4L17.5 7",
  chat: "M7 4h10a4 4 0 0 1 4 4v5a4 4 0 0 1-4 4h-5l-4.5 3.5V17H7a4 4 0 0 1-4-4V8a4 4 0 0 1 4-4M8 9h8M8 12.5h4.5",
  check: "M5 12.5l4.5 4.5L19 7.5",
  chevron: "M6 9.5l6 6 6-6",
  clip: "M19.5 11.5l-7.4 7.4a5 5 0 0 1-7-7l7.7-7.8a3.3 3.3 0 0 1 4.7 4.7l-7.7 7.8a1.7 1.7 0 0 1-2.4-2.4l7-7",
  clock: `${RING}M12 7.5V12l3 2`,
  close: "M6 6l12 12M18 6L6 18",
  compose: "M11 4H7a3 3 0 0 0-3 3v10a3 3 0 0 0 3 3h10a3 3 0 0 0 3-3v-4M10 14l.7-3.2 7-7a1.8 1.8 0 0 1 2.5 2.5l-7 7z",
  copy: "M11 9h7a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2h-7a2 2 0 0 1-2-2v-7a2 2 0 0 1 2-2M5 14.7A2 2 0 0 1 4 13V6a2 2 0 0 1 2-2h7a2 2 0 0 1 1.7 1",
  done: `${RING}M8.2 12.3l2.6 2.6 5-5.4`,
  down: "M12 5v14M6 13l6 6 6-6",
  edit: "M4.5 19.5l1-4.2L16 4.8a2.2 2.2 0 0 1 3.2 3.2L8.7 18.5z",
  file: "M13 3H8a3 3 0 0 0-3 3v12a3 3 0 0 0 3 3h8a3 3 0 0 0 3-3V9zM13 3v6h6",
  halted: `${RING}M9.5 9.5h5v5h-5z`,
  list: "M4.5 7h15M4.5 12h15M4.5 17h9",
  mic: "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0zM5.5 11a6.5 6.5 0 0 0 13 0M12 17.5V21",
  send: "M12 19V5M6 11l6-6 6 6",
  shield: "M12 3l7.5 3v5.5c0 4.5-3 7.8-7.5 9.5-4.5-1.7-7.5-5-7.5-9.5V6zM12 8.5v4M12 15.7v.1",
  spinner: "M21 12a9 9 0 1 1-9-9",
  stop: "M8 7h8a1 1 0 0 1 1 1v8a1 1 0 0 1-1 1H8a1 1 0 0 1-1-1V8a1 1 0 0 1 1-1",
  thumb: "M8 11l3.5-7a2.2 2.2 0 0 1 2.3 2.6L13.3 10H18a2 2 0 0 1 2 2.4l-1.2 6A2 2 0 0 1 16.8 20H4v-9zv9",
  undo: "M9 4.5L4.5 9 9 13.5M4.5 9H14a5.5 5.5 0 0 1 0 11h-3",
};

export type IconName = keyof typeof PATHS;

export const Icon: (props: { name: IconName }) => VNode = iconSet(PATHS);

interface IconButtonProps {
  icon: IconName;
  label: string;
  class?: string;
  disabled?: boolean;
  "aria-description"?: string;
  "aria-disabled"?: boolean;
  "aria-expanded"?: boolean;
  "aria-pressed"?: boolean;
  onClick: () => void;
}

export function IconButton({ icon, label, class: kind = "quiet", ...rest }: IconButtonProps): VNode {
  return (
    <button type="button" class={`round ${kind}`} aria-label={label} title={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}
