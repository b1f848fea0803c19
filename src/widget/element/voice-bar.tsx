import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { VoiceState } from "../voice/index.ts";
import { useSetup } from "./context.ts";
import type { Voice } from "./voice.ts";

const BARS = [0.5, 0.85, 1, 0.7, 0.45];

export function VoiceBar({ voice }: { voice: Voice }): VNode {
  const { conversation, texts, refocus } = useSetup();
  const [{ phase, level }, setState] = useState<VoiceState>({ phase: "connecting", level: 0 });
  const [muted, setMuted] = useState(false);
  useLayoutEffect(() => void (voice.onState = setState), [voice]);

  function toggleMute(): void {
    voice.connection?.mute(!muted);
    setMuted(!muted);
  }

  return (
    <div class={`voice voice-${phase}`} part="voice" role="group" aria-label={texts.voice}>
      <span class="meter">
        {BARS.map((share) => (
          <i style={{ height: `${4 + level * share * 18}px` }} />
        ))}
      </span>
      {/* Not a live region: a screen reader's voice would go into the microphone. */}
      <p>
        <bdi>{phase === "listening" && muted ? texts.muted : texts[phase]}</bdi>
      </p>
      <button type="button" class="small" disabled={phase === "connecting"} onClick={toggleMute}>
        {muted ? texts.unmute : texts.mute}
      </button>
      <button type="button" class="small danger" onClick={() => (conversation.hangUp(), refocus())}>
        {texts.hangUp}
      </button>
    </div>
  );
}
