/** Three real servers on loopback, which reach each other only through links that can be cut. */
import { probe } from '../../src/testing/four-letter.js';
import { freePort } from '../../src/testing/free-port.js';
import { startServer, type LocalServer } from '../support/server.js';
import { withoutAddress } from './election-greeting.js';
import { eventually } from './eventually.js';
import { Link } from './link.js';

const IDS = [1, 2, 3];
/** In ticks of 100 ms. A server that is cut off goes on serving for `syncLimit`, which outlasts a session. */
const LIMITS = { initLimit: 100, syncLimit: 80 };

/**
 * A new leader opens its quorum port a moment after the election. A follower that is refused tries again, but one
 * that is accepted and then dropped starts another election, so the link does the trying for it.
 */
const QUORUM_ATTEMPTS = 40;

interface Route {
  readonly from: number;
  readonly to: number;
  readonly quorum: Link;
  readonly election: Link;
}

async function distinctPorts(count: number): Promise<number[]> {
  const ports = new Set<number>();
  while (ports.size < count) ports.add(await freePort());
  return [...ports];
}

export class Ensemble implements AsyncDisposable {
  readonly servers: LocalServer[] = [];
  readonly #routes: Route[] = [];
  /** For each entrance, a link to each server. */
  readonly #entrances: Link[][] = [];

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

  /** Gives a connect string for one client at a time, which `cutLeaderOff` keeps on one side of the cut. */
  async openEntrance(): Promise<string> {
    const links = await Promise.all(this.servers.map(() => Link.open()));
    this.#entrances.push(links);
    return links.map((link, i) => `127.0.0.1:${link.leadTo(this.servers[i]!.port)}`).join(',');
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
    for (const { from, to, quorum, election } of this.#routes)
      if (from === id || to === id) for (const link of [quorum, election]) link.cut();
  }

  /**
   * The followers see a reset and elect one of themselves, whom this gives. The leader sees silence, and leads on
   * until `syncLimit` has passed. A client that came in by an entrance reaches only the side that it is on.
   */
  cutLeaderOff(leader: LocalServer): Promise<LocalServer> {
    const index = this.servers.indexOf(leader);
    for (const { from, to, quorum, election } of this.#routes) {
      const followersEnd = from === IDS[index] ? 'far' : to === IDS[index] ? 'near' : undefined;
      if (followersEnd) for (const link of [quorum, election]) link.cut(followersEnd);
    }
    for (const links of this.#entrances) {
      const isWithLeader = links[index]!.isInUse;
      for (const [i, link] of links.entries()) if ((i === index) !== isWithLeader) link.cut('near');
    }
    const followers = this.servers.filter((server) => server !== leader);
    return eventually('the followers to elect a leader', async () => {
      const roles = await Promise.all(followers.map((server) => this.roleOf(server)));
      return followers[roles.indexOf('leader')];
    });
  }

  mend(): void {
    for (const link of this.#links()) link.mend();
  }

  async stop(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.stop()));
    const links = this.#links();
    this.#routes.length = this.#entrances.length = 0;
    await Promise.all(links.map((link) => link.close()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  #links(): Link[] {
    return [...this.#routes.flatMap(({ quorum, election }) => [quorum, election]), ...this.#entrances.flat()];
  }

  async #launch(): Promise<void> {
    for (const from of IDS) {
      for (const to of IDS.filter((id) => id !== from)) {
        const quorum = await Link.open({ attempts: QUORUM_ATTEMPTS });
        this.#routes.push({ from, to, quorum, election: await Link.open({ rewriter: withoutAddress }) });
      }
    }
    const ports = await distinctPorts(3 * IDS.length);
    const places = new Map(IDS.map((id) => [id, ports.splice(0, 3) as [number, number, number]]));
    const launches = IDS.map(async (myId, i) => {
      const peers = [...places].map(([id, [, quorum, election]]) => {
        const route = this.#routes.find(({ from, to }) => from === myId && to === id);
        const ports = route
          ? [route.quorum.leadTo(quorum), route.election.leadTo(election)]
          : [quorum, election];
        return [`server.${id}`, `127.0.0.1:${ports.join(':')}`];
      });
      const config = { ...LIMITS, ...Object.fromEntries(peers) };
      this.servers[i] = await startServer({ myId, port: places.get(myId)![0], config });
    });
    await Promise.allSettled(launches);
    await Promise.all(launches);
    await this.roles();
  }
}
