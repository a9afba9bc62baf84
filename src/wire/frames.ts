/** On the wire, every message is a frame: a 32-bit length and then that many bytes. */
import { malformed, FrameReader } from './reader.js';

/** Room for millions of child names, yet less than any text (an HTTP reply, say) reads as. */
const MAX_FRAME_BYTES = 256 * 2 ** 20;

/** Cuts one socket's bytes into frames. Only a frame that spans reads is copied, and only once it is whole. */
export class FrameSplitter {
  #chunks: Buffer[] = [];
  #bufferedBytes = 0;
  #neededBytes = 4;

  /** Gives `onFrame` each frame that `chunk` completes, and tells whether it has been cut up. After a throw, the splitter is of no more use. */
  push(chunk: Buffer, onFrame: (frame: FrameReader) => void): boolean {
    this.#chunks.push(chunk);
    this.#bufferedBytes += chunk.length;
    if (this.#bufferedBytes < this.#neededBytes) return false;

    const bytes = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    let offset = 0;
    for (;;) {
      this.#neededBytes = 4 + (bytes.length - offset >= 4 ? frameLength(bytes, offset) : 0);
      if (bytes.length - offset < this.#neededBytes) break;
      onFrame(new FrameReader(bytes, offset + 4, offset + this.#neededBytes));
      offset += this.#neededBytes;
    }
    this.#bufferedBytes = bytes.length - offset;
    this.#chunks = this.#bufferedBytes === 0 ? [] : [bytes.subarray(offset)];
    return true;
  }
}

function frameLength(bytes: Buffer, offset: number): number {
  const length = bytes.readInt32BE(offset);
  if (length <= 0 || length > MAX_FRAME_BYTES) throw malformed(`a frame of ${length} bytes`);
  return length;
}
