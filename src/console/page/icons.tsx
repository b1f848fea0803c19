import type { VNode } from "preact";
import { iconSet } from "../../widget/element/icon-set.tsx";

const PATHS = {
  alert: "M12 4l9 16H3zM12 10v4.5M12 17.3v.1",
  chart: "M4 20h16M7 16v-5M12 16V5M17 16V9",
  chats: "M6 4.5h12a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2h-7L7 20v-3.5H6a2 2 0 0 1-2-2v-8a2 2 0 0 1 2-2",
  halt: "M8.5 3.5h7l5 5v7l-5 5h-7l-5-5v-7zM8.5 12h7",
  inbox: "M4 13l2.5-8h11l2.5 8v6H4zM4 13h4.5l1 2.5h5l1-2.5H20",
  search: "M17 10.5a6.5 6.5 0 1 1-13 0a6.5 6.5 0 0 1 13 0M15.3 15.3L20 20",
};

export type IconName = keyof typeof PATHS;

export const Icon: (props: { name: IconName }) => VNode = iconSet(PATHS);
