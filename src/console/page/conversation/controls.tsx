// What staff can do to a whole conversation.
import type { VNode } from "preact";
import type { Client, Message, View } from "../../../client/index.ts";
import { isOpen } from "../../../protocol/calls.ts";
import { useAccount } from "../account.ts";
import { download } from "../download.ts";
import { ActionButton, Confirm } from "../parts.tsx";
import { useAction } from "../requests.ts";
import { hrefOf, navigate } from "../router.tsx";
import { Problem } from "../states.tsx";

/** `isBusy` comes from the directory, which also knows of background calls in runs that are not loaded. */
export function Controls({ client, view, isBusy }: { client: Client; view: View; isBusy: boolean }): VNode {
  const { may } = useAccount();
  const action = useAction();
  // A long export must not hold up a stop.
  const exporting = useAction();
  const { runs, handoff, hasOlder } = view;
  const active = runs.find(({ status }) => status === "running");
  const hasWork =
    (isBusy && hasOlder) ||
    runs.some(({ result, rounds }) => !result || rounds.some(({ calls }) => calls.some(isOpen)));

  async function erase(): Promise<void> {
    await client.destroy();
    navigate(hrefOf(""), { replace: true });
  }

  return (
    <div class="controls" tabIndex={-1}>
      <div class="buttons">
        {may("stop") && active && (
          <ActionButton action={action} request={() => client.abort({ runId: active.id, when: "after_round" })}>
            Stop after this round
          </ActionButton>
        )}
        {may("stop") && hasWork && (
          <ActionButton class="danger" action={action} request={() => client.abort()}>
            Stop
          </ActionButton>
        )}
        {may("operate") && (
          <ActionButton class="primary" action={action} request={handoff ? client.endHandoff : () => client.handOff()}>
            {handoff ? "Hand back" : "Take over"}
          </ActionButton>
        )}
        {may("inspect") && (
          <ActionButton action={exporting} request={() => exportBranch(client)}>
            Export
          </ActionButton>
        )}
        {may("delete") && (
          <Confirm
            label="Erase"
            title="Erase this conversation?"
            confirm="Erase the conversation"
            isDangerous
            request={erase}
          >
            <p>
              This stops all its work, and deletes its messages, files and schedules on every branch. It cannot be
              undone.
            </p>
            <p>What it has used stays in the tenant's usage.</p>
          </Confirm>
        )}
      </div>
      <Problem error={action.error ?? exporting.error} />
    </div>
  );
}

/** The file holds the current branch, in the form that `appendMessages` takes. */
async function exportBranch(client: Client): Promise<void> {
  const messages: Message[] = [];
  for (let more: boolean | undefined = true; more;) {
    const page = await client.getMessages({ after: messages.at(-1)?.id, limit: 1000 });
    messages.push(...page.messages);
    ({ more } = page);
  }
  download(`${client.sessionId}.json`, JSON.stringify({ messages }, null, 2));
}
