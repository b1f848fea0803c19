// The places where a conversation forks. Reading another version changes nothing for the user, but switching to it does.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { viewOf } from "../../../client/fold.ts";
import { BelayError, type Client, type RunView } from "../../../client/index.ts";
import { useAccount } from "../account.ts";
import { Confirm } from "../parts.tsx";
import { usePolled } from "../requests.ts";
import { Loaded } from "../states.tsx";
import { Turn } from "./turn.tsx";

const POLL_MS = 30_000;

export function Versions({
  client,
  currentId,
  siblings,
}: {
  client: Client;
  currentId: string;
  siblings: string[];
}): VNode {
  const [openId, setOpenId] = useState(currentId);
  return (
    <div class="versions">
      <div class="buttons" role="group" aria-label="Versions">
        <span class="quiet">The conversation branches here</span>
        {siblings.map((id, index) => (
          <button type="button" aria-pressed={id === openId} onClick={() => setOpenId(id)}>
            Version {index + 1}
            {id === currentId && " (current)"}
          </button>
        ))}
      </div>
      {openId !== currentId && <OtherVersion client={client} id={openId} />}
    </div>
  );
}

function OtherVersion({ client, id }: { client: Client; id: string }): VNode {
  const { may } = useAccount();
  const read = (): Promise<RunView | null> =>
    client.getRun(id).then(viewOf, (error: unknown) => {
      if (error instanceof BelayError && error.code === "not_found") return null;
      throw error;
    });
  const polled = usePolled(read, [id], POLL_MS);
  return (
    <div class="other item">
      <Loaded what="that version" polled={polled}>
        {(run) =>
          run ? (
            <Turn client={client} run={run} />
          ) : (
            <p class="quiet">This version is an appended message, which shows only on its own branch.</p>
          )
        }
      </Loaded>
      {may("send") && (
        <div class="buttons">
          <Confirm
            label="Switch to this branch"
            title="Switch to this branch?"
            confirm="Switch"
            request={() => client.select({ id })}
          >
            <p>The user's chat switches too, and the model goes on from there. Nothing is deleted or undone.</p>
          </Confirm>
        </div>
      )}
    </div>
  );
}
