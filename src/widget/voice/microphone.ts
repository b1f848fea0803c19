export interface Microphone {
  audio: AudioContext;
  mute: (muted: boolean) => void;
  /** Releases the device. The context plays on until it is closed. */
  release: () => void;
}

interface MicrophoneListener {
  onChunk: (pcm: Int16Array<ArrayBuffer>) => void;
  /** The device was unplugged, or its permission was taken back. */
  onLost: () => void;
}

export async function openMicrophone(rate: number, { onChunk, onLost }: MicrophoneListener): Promise<Microphone> {
  // Without echo cancellation the agent would hear itself, and take that for an interruption.
  const stream = await navigator.mediaDevices.getUserMedia({
    audio: { echoCancellation: true, noiseSuppression: true },
  });
  const tracks = stream.getTracks();
  const release = (): void => tracks.forEach((track) => track.stop());
  // Made only now, as a page that has the microphone may play sound with no further gesture.
  const audio = new AudioContext();
  try {
    await audio.audioWorklet.addModule(new URL("widget-capture.js", import.meta.url).href);
  } catch (error) {
    release();
    await audio.close();
    throw error;
  }
  const mono = { channelCount: 1, channelCountMode: "explicit" } as const;
  const capture = new AudioWorkletNode(audio, "belay-capture", { ...mono, processorOptions: { rate } });
  capture.port.onmessage = ({ data }) => onChunk(data as Int16Array<ArrayBuffer>);
  // Its output is silent. Some browsers only run a node that leads somewhere.
  audio.createMediaStreamSource(stream).connect(capture).connect(audio.destination);
  for (const track of tracks) track.addEventListener("ended", onLost);
  return { audio, release, mute: (muted) => tracks.forEach((track) => (track.enabled = !muted)) };
}
