/** Says which node serves which recorded call, as nothing that is stored does. It changes no behaviour. */
import type { Stat } from '../../src/core/znode.js';
import { Entry } from '../../src/synchronizer/line/entry.js';
import { Line } from '../../src/synchronizer/line/line.js';
import { currentCall } from '../history/actor.js';

/** A path alone will not do: a create that is sent again may get the number that its deleted forerunner had. */
export const nodeName = (path: string, { czxid }: Pick<Stat, 'czxid'>): string => `${path} (${czxid})`;

export class LineTap implements Disposable {
  /** By the id in its name, the fair call for which a node joins as that call begins. */
  readonly callOf = new Map<string, string>();
  /** By call, the node on which it was last granted. */
  readonly nodeOf = new Map<string, string>();
  readonly #acquire: Line['acquire'] = Reflect.get(Line.prototype, 'acquire');
  readonly #creation: Entry['creation'] = Reflect.get(Entry.prototype, 'creation');

  constructor() {
    const { callOf, nodeOf } = this;
    const [acquire, creation] = [this.#acquire, this.#creation];
    let beginning: string | undefined;
    Line.prototype.acquire = function (this: Line, claim, wait, ...rest) {
      const call = currentCall.getStore()?.id;
      beginning = this.fair && !wait.isTry ? call : undefined;
      const granting = acquire.call(this, claim, wait, ...rest);
      beginning = undefined;
      granting
        .then(({ entry }) => call && nodeOf.set(call, nodeName(entry.path, entry.stat)))
        .catch(() => undefined);
      return granting;
    };
    Entry.prototype.creation = function (this: Entry, ...args) {
      if (beginning) callOf.set(this.id, beginning);
      return creation.apply(this, args);
    };
  }

  [Symbol.dispose](): void {
    Line.prototype.acquire = this.#acquire;
    Entry.prototype.creation = this.#creation;
  }
}
