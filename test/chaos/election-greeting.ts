const ID_AT = 8;
const LENGTH_AT = 16;
const ADDRESS_AT = 20;

/**
 * A server opens an election connection with a protocol version, its id and its own address, and a peer with a higher
 * id calls back at that address, past any link. This cuts the greeting down to its older form, the id alone, after
 * which the peer calls back at the address in its own configuration.
 */
export function withoutAddress(): (bytes: Buffer) => Buffer {
  let start: Buffer | undefined = Buffer.alloc(0);
  return (bytes) => {
    if (!start) return bytes;
    const all = (start = Buffer.concat([start, bytes]));
    const end = all.length < ADDRESS_AT ? Infinity : ADDRESS_AT + all.readInt32BE(LENGTH_AT);
    if (all.length < end) return Buffer.alloc(0);
    start = undefined;
    return Buffer.concat([all.subarray(ID_AT, LENGTH_AT), all.subarray(end)]);
  };
}
