/** Three real servers on loopback, each of which reaches the others' quorum ports through links that can be cut. */
import { probe } from '../../src/testing/four-letter.js';
import { freePort } from '../../src/testing/free-port.js';
import { metric, watchCount } from '../support/four-letter.js';
import { startServer, type LocalServer } from '../support/server.js';
import { eventually } from './eventually.js';
import { QuorumLink } from './quorum-link.js';

const IDS = [1, 2, 3];
/** In ticks of 100 ms. A follower that is cut off goes on serving for `syncLimit`, which outlasts a session. */
const LIMITS = { initLimit: 100, syncLimit: 80 };

interface Route {
  readonly from: number;
  readonly to: number;
  readonly link: QuorumLink;
}

async function distinctPorts(count: number): Promise<number[]> {
  const ports = new Set<number>();
  while (ports.size < count) ports.add(await freePort());
  return [...ports];
}

export class Ensemble implements AsyncDisposable {
  readonly servers: LocalServer[] = [];
  readonly #routes: Route[] = [];

  static async start(): Promise<Ensemble> {
    const ensemble = new Ensemble();
    try {
      await ensemble.#launch();
      return ensemble;
    } catch (error) {
      await ensemble.stop();
      throw error;
    }
  }

  get connectString(): string {
    return this.servers.map((server) => server.connectString).join(',');
  }

  /** `undefined` while it serves no clients. */
  async roleOf(server: LocalServer): Promise<string | undefined> {
    return /^Mode: (\w+)/m.exec(await probe(server.port, 'srvr'))?.[1];
  }

  /** Waits until all three serve. */
  roles(): Promise<{ leader: LocalServer; followers: LocalServer[] }> {
    return eventually('a leader and two followers', async () => {
      const roles = await Promise.all(this.servers.map((server) => this.roleOf(server)));
      const leader = this.servers[roles.indexOf('leader')];
      const followers = this.servers.filter((_, i) => roles[i] === 'follower');
      return leader && followers.length === 2 ? { leader, followers } : undefined;
    });
  }

  /** Its clients still reach it, and it notices nothing until `syncLimit` has passed. */
  cutOff(server: LocalServer): void {
    const id = IDS[this.servers.indexOf(server)];
    for (const { from, to, link } of this.#routes) if (from === id || to === id) link.cut();
  }

  mend(): void {
    for (const { link } of this.#routes) link.mend();
  }

  /** The ephemeral nodes and watches on all servers. */
  async leftovers(): Promise<number> {
    const counts = await Promise.all(
      this.servers.flatMap(({ connectString }) => [
        metric(connectString, 'zk_ephemerals_count'),
        watchCount(connectString),
      ]),
    );
    return counts.reduce((sum, count) => sum + count);
  }

  async stop(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.stop()));
    await Promise.all(this.#routes.splice(0).map(({ link }) => link.close()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  async #launch(): Promise<void> {
    for (const from of IDS)
      for (const to of IDS) if (from !== to) this.#routes.push({ from, to, link: await QuorumLink.open() });
    const ports = await distinctPorts(3 * IDS.length);
    const places = new Map(IDS.map((id) => [id, ports.splice(0, 3) as [number, number, number]]));
    const launches = IDS.map(async (myId, i) => {
      const peers = [...places].map(([id, [, quorum, election]]) => {
        const route = this.#routes.find(({ from, to }) => from === myId && to === id);
        return [`server.${id}`, `127.0.0.1:${route?.link.leadTo(quorum) ?? quorum}:${election}`];
      });
      const config = { ...LIMITS, ...Object.fromEntries(peers) };
      this.servers[i] = await startServer({ myId, port: places.get(myId)![0], config });
    });
    await Promise.allSettled(launches);
    await Promise.all(launches);
    await this.roles();
  }
}
