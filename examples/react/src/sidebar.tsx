import { useMemo, useState, useSyncExternalStore } from "react";
import { directory } from "./belay.ts";

const STATES = { idle: "", running: "Working", awaiting_approval: "Needs approval", handed_off: "With our staff" };

export function Sidebar({ currentId }: { currentId: string }) {
  const [search, setSearch] = useState("");
  const [failure, setFailure] = useState("");
  const list = useMemo(() => directory.watchSessions({ q: search.trim() || undefined }), [search]);
  const { sessions, cursor, connection } = useSyncExternalStore(list.subscribe, list.getSnapshot);

  async function change(work: () => Promise<unknown>) {
    setFailure("");
    await work().then(list.refresh, (error: Error) => setFailure(error.message));
  }

  async function create() {
    location.hash = (await directory.createSession()).id;
  }

  async function rename(id: string, old: string) {
    const title = prompt("Name this conversation", old);
    if (title) await directory.session(id).setTitle({ title });
  }

  async function remove(id: string, title: string) {
    if (!confirm(`Delete “${title}”? Whatever it is still doing will be stopped.`)) return;
    await directory.session(id).destroy({ forever: true });
    if (location.hash === `#${id}`) location.hash = "";
  }

  return (
    <nav aria-label="Conversations">
      <button className="primary" onClick={() => void change(create)}>
        New conversation
      </button>
      <input
        type="search"
        aria-label="Search"
        placeholder="Search"
        value={search}
        onChange={(event) => setSearch(event.target.value)}
      />
      {(failure || connection === "failed") && <p role="alert">{failure || "Could not load your conversations."}</p>}
      {connection === "open" && !sessions.length && (
        <p className="hint">{search ? "Nothing matches." : "No conversations yet."}</p>
      )}
      <ul>
        {sessions.map(({ id, title, state }) => (
          <li key={id}>
            <a href={`#${id}`} aria-current={id === currentId ? "page" : undefined}>
              {title || "Untitled"} <small>{STATES[state]}</small>
            </a>
            {id === currentId && (
              <div className="actions">
                <button onClick={() => void change(() => rename(id, title))}>Rename</button>
                <button onClick={() => void change(() => remove(id, title || "Untitled"))}>Delete</button>
              </div>
            )}
          </li>
        ))}
      </ul>
      {cursor && <button onClick={list.loadMore}>More</button>}
    </nav>
  );
}
