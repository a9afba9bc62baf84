/** The part of node-zookeeper-client that we use. A `long` is a buffer of eight bytes. */
declare module 'node-zookeeper-client/lib/jute/index.js' {
  interface JuteRecord {
    byteLength(): number;
    serialize(buffer: Buffer, offset: number): number;
  }

  type RecordClass<Fields extends unknown[]> = new (...fields: Fields) => JuteRecord;

  const jute: {
    readonly data: {
      Id: RecordClass<[scheme: string, id: string]>;
      ACL: RecordClass<[perms: number, id: JuteRecord]>;
    };
    readonly protocol: {
      ConnectRequest: RecordClass<
        [protocolVersion: number, lastZxidSeen: Buffer, timeOut: number, sessionId: Buffer, passwd: Buffer]
      >;
      AuthPacket: RecordClass<[type: number, scheme: string, auth: Buffer]>;
      SetWatches: RecordClass<[relativeZxid: Buffer, data: string[], exist: string[], child: string[]]>;
      CreateRequest: RecordClass<[path: string, data: Buffer, acl: JuteRecord[], flags: number]>;
      CreateResponse: RecordClass<[path: string]>;
      DeleteRequest: RecordClass<[path: string, version: number]>;
      SetDataRequest: RecordClass<[path: string, data: Buffer, version: number]>;
      CheckVersionRequest: RecordClass<[path: string, version: number]>;
      GetDataRequest: RecordClass<[path: string, watch: boolean]>;
      ExistsRequest: RecordClass<[path: string, watch: boolean]>;
      GetChildren2Request: RecordClass<[path: string, watch: boolean]>;
      MultiHeader: RecordClass<[type: number, done: boolean, err: number]>;
    };
  };
  export default jute;
}
