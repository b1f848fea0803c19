/** Where Cloudflare keeps a session's object. Its sub-agents' objects are kept in the same way. */
export interface Placement {
  /**
   * Keeps sessions and their data within a jurisdiction. The same id names another session in each one, so a change
   * leaves the existing sessions out of reach.
   * @default Anywhere
   */
  jurisdiction?: DurableObjectJurisdiction;
  /**
   * Asks for new sessions to be made near a region. A session that exists never moves.
   * @default Near the session's first request
   */
  locationHint?: DurableObjectLocationHint;
}
