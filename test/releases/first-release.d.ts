declare module "first-release" {
  export * from "belay-agents";
  export * from "belay-agents/live";
}
