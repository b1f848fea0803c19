// Targets that several figures share.
export const timesFloor =
  (most) =>
  (value, { floor }) =>
    value <= floor * most;

export const aheadOfPeers = (value, { peer = Infinity }) => value < peer;
