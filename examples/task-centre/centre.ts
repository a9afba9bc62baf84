import {
  BlockingQueue,
  CountDownLatch,
  Group,
  LeaderElection,
  Topic,
  type Client,
} from 'zookeeper-concurrent';

export const JOBS = 24;

/** All that the processes of the task centre share. */
export function taskCentre(zk: Client) {
  return {
    workers: new Group(zk, '/workers'),
    election: new LeaderElection(zk, '/leader'),
    commands: new Topic<string>(zk, '/commands'),
    jobs: new BlockingQueue<string>(zk, '/jobs'),
    unfinished: new CountDownLatch(zk, '/unfinished', JOBS),
  };
}
