import { until } from "./log.ts";

/** `hold` keeps a request back until the fate changes. `lose` delivers it, and loses its answer. */
export type Fate = "pass" | "fail" | "hold" | "lose";

/** One direction of the network between a session and its directory. */
export class Link {
  fate: Fate = "pass";
  /** How many requests have been made, and how many of those are over. */
  sent = 0;
  ended = 0;

  async carry(send: () => Promise<Response>): Promise<Response> {
    this.sent++;
    try {
      await until(() => this.fate !== "hold", "the test to release a held link");
      const { fate } = this;
      const response = fate === "fail" ? undefined : await send();
      if (response && fate === "pass") return response;
      await response?.arrayBuffer();
      throw new Error("Network connection lost.");
    } finally {
      this.ended++;
    }
  }
}

/** A binding whose requests go over the link that `linkFor` picks, if it picks one. */
export function overLinks(
  namespace: DurableObjectNamespace,
  linkFor: (name: string, url: string) => Link | undefined,
): DurableObjectNamespace {
  const getByName = (name: string) => ({
    fetch(url: string, init: RequestInit) {
      const send = () => namespace.getByName(name).fetch(url, init);
      return linkFor(name, url)?.carry(send) ?? send();
    },
  });
  const idFromString = (id: string) => namespace.idFromString(id);
  const jurisdiction = (name: DurableObjectJurisdiction) => overLinks(namespace.jurisdiction(name), linkFor);
  return { getByName, idFromString, jurisdiction, get: (id: DurableObjectId) => namespace.get(id) } as never;
}
