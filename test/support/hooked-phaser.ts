import { Phaser, type Client } from 'zookeeper-concurrent';

export type Hook = (phase: number, parties: number) => boolean | Promise<boolean>;

/** A phaser whose `onAdvance` is a function that the test gives. */
export class HookedPhaser extends Phaser {
  constructor(
    client: Client,
    path: string,
    parties: number | undefined,
    private readonly hook: Hook,
  ) {
    super(client, path, parties);
  }

  protected override onAdvance(phase: number, parties: number) {
    return this.hook(phase, parties);
  }
}
