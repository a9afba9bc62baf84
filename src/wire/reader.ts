import type { Stat } from '../core/znode.js';

/** What the server sent is not ZooKeeper's protocol. */
export function malformed(detail: string): Error {
  return new Error(`Malformed reply: ${detail}`);
}

/**
 * Reads jute's encoding, and throws rather than read past the end of a frame. jute's own `deserialize`
 * trusts every length: it pads a truncated record with zeros, and allocates whatever a frame asks for.
 */
export class FrameReader {
  readonly #bytes: Buffer;
  readonly #end: number;
  #offset: number;

  constructor(bytes: Buffer, start = 0, end = bytes.length) {
    this.#bytes = bytes;
    this.#offset = start;
    this.#end = end;
  }

  get remaining(): number {
    return this.#end - this.#offset;
  }

  int(): number {
    return this.#bytes.readInt32BE(this.#take(4));
  }

  long(): bigint {
    return this.#bytes.readBigInt64BE(this.#take(8));
  }

  boolean(): boolean {
    return this.#bytes[this.#take(1)] !== 0;
  }

  /** A copy, so that a small value does not keep a whole read alive. Java's `null` is empty. */
  buffer(): Buffer {
    const length = this.int();
    const start = this.#take(length === -1 ? 0 : length);
    return Buffer.from(this.#bytes.subarray(start, this.#offset));
  }

  string(): string {
    const start = this.#take(this.int());
    return this.#bytes.toString('utf8', start, this.#offset);
  }

  strings(): string[] {
    const count = this.int();
    if (count < 0) throw malformed(`a list of ${count} names`);
    const strings: string[] = [];
    while (strings.length < count) strings.push(this.string());
    return strings;
  }

  stat(): Stat {
    return {
      czxid: this.long(),
      mzxid: this.long(),
      ctime: this.#time(),
      mtime: this.#time(),
      version: this.int(),
      cversion: this.int(),
      aversion: this.int(),
      ephemeralOwner: this.long(),
      dataLength: this.int(),
      numChildren: this.int(),
      pzxid: this.long(),
    };
  }

  /** Bytes left over mean that the frame was not the record we took it for. */
  finish(): void {
    if (this.remaining > 0) throw malformed(`${this.remaining} bytes after the end of a record`);
  }

  #time(): number {
    return this.int() * 2 ** 32 + (this.int() >>> 0);
  }

  #take(length: number): number {
    if (length < 0 || length > this.remaining) {
      throw malformed(`a field of ${length} bytes where ${this.remaining} remain`);
    }
    this.#offset += length;
    return this.#offset - length;
  }
}
