import { StrictMode, useState, useSyncExternalStore } from "react";
import { createRoot } from "react-dom/client";
import { Chat } from "./chat.tsx";
import { Sidebar } from "./sidebar.tsx";
import "./style.css";

function onHashChange(listener: () => void) {
  window.addEventListener("hashchange", listener);
  return () => window.removeEventListener("hashchange", listener);
}

function App() {
  const sessionId = useSyncExternalStore(onHashChange, () => location.hash.slice(1));
  const [drafts, setDrafts] = useState(new Map<string, string>());
  return (
    <>
      <Sidebar currentId={sessionId} />
      <main>
        <h1>Shop support</h1>
        {sessionId ? (
          <Chat
            key={sessionId}
            sessionId={sessionId}
            draft={drafts.get(sessionId) ?? ""}
            setDraft={(text) => setDrafts(new Map(drafts).set(sessionId, text))}
          />
        ) : (
          <p className="hint">Choose a conversation, or start a new one.</p>
        )}
      </main>
    </>
  );
}

createRoot(document.getElementById("root")!).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
