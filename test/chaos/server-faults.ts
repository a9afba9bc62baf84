/** What befalls the ensemble. Each fault begins with all three servers serving, and undoes itself. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Dice } from '../../src/testing/explore/dice.js';
import type { Ensemble } from './ensemble.js';
import { SESSION_TIMEOUT_MS } from './setting.js';

/** Sometimes shorter than a session, and mostly longer. */
export const outage = (dice: Dice): Promise<void> => sleep(SESSION_TIMEOUT_MS * (0.5 + dice.next()));

export const SERVER_FAULTS: Record<string, (ensemble: Ensemble, dice: Dice) => Promise<void>> = {
  async 'kill the leader'(ensemble, dice) {
    const { leader } = await ensemble.roles();
    await leader.kill();
    await outage(dice);
    await leader.restart();
  },

  async 'cut a follower off'(ensemble, dice) {
    ensemble.cutOff(dice.pick((await ensemble.roles()).followers));
    await outage(dice);
    await outage(dice);
    ensemble.mend();
  },

  async 'cut the leader off'(ensemble, dice) {
    await ensemble.cutLeaderOff((await ensemble.roles()).leader);
    // Only then does the new leader expire the sessions that have stayed with the old one.
    await sleep(SESSION_TIMEOUT_MS);
    await outage(dice);
    ensemble.mend();
  },

  async 'restart the servers in turn'(ensemble) {
    for (const server of ensemble.servers) {
      await ensemble.roles();
      await server.restart();
    }
  },

  async 'lose the quorum'(ensemble, dice) {
    const survivor = dice.pick(ensemble.servers);
    const victims = ensemble.servers.filter((server) => server !== survivor);
    await Promise.all(victims.map((server) => server.kill()));
    await outage(dice);
    await Promise.all(victims.map((server) => server.restart()));
  },
};
