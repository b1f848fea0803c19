// The frame around every screen: the navigation, who is signed in, and the warning of a halt.
import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { Scope } from "../../protocol/tokens.ts";
import { useAccount } from "./account.ts";
import { Conversation } from "./conversation/conversation.tsx";
import { Conversations } from "./conversations.tsx";
import { Halt, readReceipt } from "./halt.tsx";
import { Icon, type IconName } from "./icons.tsx";
import { Inbox, useInboxCounts } from "./inbox.tsx";
import { BASE_PATH } from "./options.ts";
import { Heading } from "./parts.tsx";
import { usePolled } from "./requests.ts";
import { hrefOf, Link, type Screen, useLocation } from "./router.tsx";
import { Empty } from "./states.tsx";
import { Usage } from "./usage/usage.tsx";

const SECTIONS: { screen: Screen; name: string; icon: IconName; scope: Scope }[] = [
  { screen: "", name: "Conversations", icon: "chats", scope: "read" },
  { screen: "inbox", name: "Inbox", icon: "inbox", scope: "read" },
  { screen: "usage", name: "Usage", icon: "chart", scope: "inspect" },
  { screen: "halt", name: "Halt", icon: "halt", scope: "stop" },
];
const HALT_POLL_MS = 10_000;

export function Shell(): VNode {
  const { subject, tenant, directory, may, signOut } = useAccount();
  const { screen, params } = useLocation();
  const section = SECTIONS.find((each) => each.screen === screen) ?? SECTIONS[0]!;
  const counts = useInboxCounts();
  const halt = usePolled(async () => (may("stop") ? readReceipt(directory, { limit: 1 }) : null), [], HALT_POLL_MS);
  const isHalted = !!halt.value && !halt.value.liftedAt;

  // A browser's history keeps titles, so no conversation's words go there.
  useEffect(() => {
    document.title = `${section.name} · Belay console`;
    return () => void (document.title = "Belay console");
  }, [section]);

  function content(): VNode {
    if (!may(section.scope))
      return (
        <>
          <Heading title={section.name} />
          <Empty icon={section.icon} title="You do not have access to this">
            It needs the {section.scope} scope. Ask whoever gave you your token or login.
          </Empty>
        </>
      );
    if (screen === "conversation" && params.id) return <Conversation key={params.id} sessionId={params.id} />;
    if (screen === "inbox") return <Inbox params={params} counts={counts} />;
    if (screen === "usage") return <Usage params={params} />;
    return screen === "halt" ? <Halt onChange={halt.reload} /> : <Conversations params={params} />;
  }

  return (
    <div class="shell">
      <header>
        <div class="brand">
          <img src={`${BASE_PATH}icon.svg`} alt="" width="28" height="28" />
          <p>
            <b>Belay</b> <bdi title="Tenant">{tenant}</bdi>
          </p>
        </div>
        <nav aria-label="Console">
          {SECTIONS.filter(({ scope }) => may(scope)).map((each) => (
            <Link href={hrefOf(each.screen)} aria-current={each === section ? "page" : undefined}>
              <Icon name={each.icon} />
              {each.name} {each.screen === "inbox" && counts.all && <span class="count">{counts.all}</span>}
            </Link>
          ))}
        </nav>
        <div class="account">
          <bdi title="Signed in">{subject}</bdi>
          <button type="button" onClick={signOut}>
            Sign out
          </button>
        </div>
      </header>
      <main tabIndex={-1}>
        {isHalted && screen !== "halt" && (
          <p class="notice tone-bad" role="status">
            This tenant is halted, so no agent answers. <Link href={hrefOf("halt")}>See the receipt</Link>
          </p>
        )}
        {content()}
      </main>
    </div>
  );
}
