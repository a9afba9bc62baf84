import type { Reader } from '../../client/replies.js';
import type { Runtime } from '../../client/runtime.js';
import type { Session } from '../../client/session.js';
import { ensureFolder } from '../../client/tree.js';
import type { Site } from '../../client/wait.js';
import type { Claim, Family } from '../../format/contender-name.js';
import { encodeRecord } from '../../format/record.js';
import type { Capacity, View } from '../../format/rules.js';
import { readContenders } from '../../format/line.js';
import { OwnNode } from './entry.js';

export interface FolderOptions {
  readonly family: Family;
  /** Where the nodes stand, if not directly under the primitive's path. */
  readonly subfolder?: string;
  /** What each node says about itself, besides the client's name. */
  readonly fields?: object;
  readonly readCapacity?: (reader: Reader) => Promise<Capacity>;
}

/** The place where a line's nodes stand, and how to read and join it. */
export class Folder {
  readonly site: Site;
  readonly runtime: Runtime;
  readonly path: string;
  readonly #options: FolderOptions;

  constructor(site: Site, options: FolderOptions) {
    this.site = site;
    this.runtime = site.runtime;
    this.path = options.subfolder ? `${site.path}/${options.subfolder}` : site.path;
    this.#options = options;
  }

  /** The capacity is read after the list, so that a size lowered in between is the one that counts. */
  async view(reader: Reader, capacityReader: Reader = reader): Promise<View> {
    const { family, readCapacity } = this.#options;
    const listing = readContenders(reader, this.path, family);
    if (!readCapacity) return { contenders: await listing };
    const [contenders, capacity] = await Promise.all([listing, readCapacity(capacityReader)]);
    return { contenders, capacity };
  }

  readCapacity(reader: Reader): Promise<Capacity> | undefined {
    return this.#options.readCapacity?.(reader);
  }

  node(session: Session, id?: string): OwnNode {
    return new OwnNode(this.site, session, this.path, id);
  }

  join(node: OwnNode, claim: Claim, fields?: object): Promise<void> {
    return node.create(claim, this.data(fields), () => ensureFolder(this.site, node.session, this.path));
  }

  data(extra?: object): Buffer {
    const { family, fields } = this.#options;
    return encodeRecord(family, { name: this.runtime.settings.name, ...fields, ...extra });
  }
}
