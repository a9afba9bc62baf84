/** On the wire, every message is a frame: a 32-bit length and then that many bytes. */
import { malformed, FrameReader } from './reader.js';

/** Cuts one socket's bytes into frames. Only a frame that spans reads is copied, and only once it is whole. */
export class FrameSplitter {
  #chunks: Buffer[] = [];
  #bufferedBytes = 0;
  #neededBytes = 4;
  readonly #maxBytes: () => number;

  /** `maxBytes` gives the most that the next frame may claim. */
  constructor(maxBytes: () => number) {
    this.#maxBytes = maxBytes;
  }

  /** Gives `onFrame` each frame that `chunk` completes, and tells whether it has been cut up. After a throw, the splitter is of no more use. */
  push(chunk: Buffer, onFrame: (frame: FrameReader) => void): boolean {
    this.#chunks.push(chunk);
    this.#bufferedBytes += chunk.length;
    if (this.#bufferedBytes < this.#neededBytes) return false;

    const bytes = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    let offset = 0;
    for (;;) {
      this.#neededBytes = 4 + (bytes.length - offset >= 4 ? frameLength(bytes, offset, this.#maxBytes()) : 0);
      if (bytes.length - offset < this.#neededBytes) break;
      onFrame(new FrameReader(bytes, offset + 4, offset + this.#neededBytes));
      offset += this.#neededBytes;
    }
    this.#bufferedBytes = bytes.length - offset;
    this.#chunks = this.#bufferedBytes === 0 ? [] : [bytes.subarray(offset)];
    return true;
  }
}

function frameLength(bytes: Buffer, offset: number, maxBytes: number): number {
  const length = bytes.readInt32BE(offset);
  if (length <= 0 || length > maxBytes)
    throw malformed(`a frame of ${length} bytes, where at most ${maxBytes} are due`);
  return length;
}
