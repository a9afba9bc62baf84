import { ReentrantLock, type Client, type Condition } from 'zookeeper-concurrent';

/**
 * The classic bounded buffer: one lock and two conditions. Its items are in a plain znode, read and written
 * with no version check, so only the lock keeps them right.
 */
export class BoundedBuffer {
  /** How often this object had to wait. */
  waits = 0;
  readonly #lock: ReentrantLock;
  readonly #notFull: Condition;
  readonly #notEmpty: Condition;

  constructor(
    private readonly zk: Client,
    private readonly path: string,
    private readonly capacity: number,
    fair: boolean,
  ) {
    this.#lock = new ReentrantLock(zk, `${path}/lock`, { fair });
    this.#notFull = this.#lock.newCondition();
    this.#notEmpty = this.#lock.newCondition();
  }

  async put(item: number): Promise<void> {
    await this.#lock.lock();
    try {
      let items;
      for (; (items = await this.#read()).length >= this.capacity; this.waits++) await this.#notFull.await();
      await this.#write([...items, item]);
      await this.#notEmpty.signal();
    } finally {
      await this.#lock.unlock();
    }
  }

  async take(): Promise<number> {
    await this.#lock.lock();
    try {
      let items;
      for (; (items = await this.#read()).length === 0; this.waits++) await this.#notEmpty.await();
      await this.#write(items.slice(1));
      await this.#notFull.signal();
      return items[0]!;
    } finally {
      await this.#lock.unlock();
    }
  }

  async #read(): Promise<number[]> {
    return JSON.parse((await this.zk.getData(this.path))!.data.toString());
  }

  async #write(items: number[]): Promise<void> {
    await this.zk.setData(this.path, JSON.stringify(items));
  }
}
