import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdirSync, mkdtempSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, delimiter, join, resolve } from 'node:path';
import { SYSTEM } from '../core/platform.js';
import { probe } from './four-letter.js';
import { freePort } from './free-port.js';
import type { LocalInstall } from './local-install.js';
import {
  configFile,
  propertyFlags,
  QUICK_START_FLAGS,
  START_TIMEOUT_MS,
  type Settings,
} from './server-settings.js';
import { startWatchdog, type Watchdog } from './watchdog.js';

export interface LaunchOptions {
  /** zoo.cfg entries, which add to or replace the defaults. */
  readonly config?: Settings;
  /** JVM system properties, likewise. */
  readonly properties?: Settings;
  /** Replaces the flags that favour a quick start over peak speed. */
  readonly jvmFlags?: readonly string[];
  /** Default: a free one. */
  readonly port?: number;
  /** Left in place by `stop()`. Default: a temporary one, which is removed. */
  readonly dataDir?: string;
  /**
   * Makes this a member of the ensemble in the `server.N` entries of `config`. A member counts as started
   * once it listens, since it cannot serve before its peers are up: see `untilServing`.
   */
  readonly myId?: number;
}

const MAIN_CLASS = 'org.apache.zookeeper.server.quorum.QuorumPeerMain';
const PORT_ATTEMPTS = 5;

/** Apache's releases log through logback, which by default prints a line for every request. */
const LOGBACK_CONFIG = `<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender"><encoder><pattern>%p %m%n</pattern></encoder></appender>
  <root level="WARN"><appender-ref ref="out"/></root>
</configuration>`;

/** A ZooKeeper JVM on loopback. It does not keep this process alive, and does not outlive it. */
export class LocalServer implements AsyncDisposable {
  readonly port: number;
  readonly connectString: string;
  readonly dataDir: string;
  readonly #install: LocalInstall;
  readonly #options: LaunchOptions;
  readonly #folder = mkdtempSync(join(tmpdir(), 'zookeeper-'));
  readonly #watchdog: Watchdog = startWatchdog(this.#folder);
  #jvm: { readonly child: ChildProcess; readonly gone: Promise<void> } | undefined;

  static async launch(install: LocalInstall, options: LaunchOptions = {}): Promise<LocalServer> {
    for (let attempt = 1; ; attempt++) {
      const server = new LocalServer(install, options, options.port ?? (await freePort()));
      try {
        await server.restart();
        return server;
      } catch (error) {
        await server.stop();
        // A server with no logger does not say that its port was taken, so any early exit may mean that.
        const mayHaveLostPort = options.port === undefined && error instanceof EarlyExit;
        if (!mayHaveLostPort || attempt === PORT_ATTEMPTS) throw error;
      }
    }
  }

  private constructor(install: LocalInstall, options: LaunchOptions, port: number) {
    this.#install = install;
    this.#options = options;
    this.port = port;
    this.connectString = `127.0.0.1:${port}`;
    this.dataDir = resolve(options.dataDir ?? join(this.#folder, 'data'));
  }

  /** The JVM's process id, while it runs. */
  get pid(): number | undefined {
    return this.#jvm?.child.pid;
  }

  /** What the latest JVM printed. */
  get log(): string {
    return readFileSync(join(this.#folder, 'server.log'), 'utf8');
  }

  /** Kills the JVM as a crash would. Its data stays. */
  async kill(): Promise<void> {
    const jvm = this.#jvm;
    jvm?.child.ref();
    jvm?.child.kill('SIGKILL');
    await jvm?.gone;
  }

  /** Kills the JVM if it runs, and starts another on the same port and data. */
  async restart(): Promise<void> {
    await this.kill();
    this.#writeFiles();
    await this.#spawn();
    if (this.#options.myId === undefined) await this.untilServing();
    else await this.#untilAnswer('ruok', 'imok');
  }

  /** Waits until clients are served, which for a member takes a quorum. */
  untilServing(): Promise<void> {
    // Naming our own data shows that the answer is not from a server that beat us to the port.
    const data = this.#options.dataDir === undefined ? this.#folder : this.dataDir;
    return this.#untilAnswer('conf', basename(data));
  }

  /** Kills the JVM and removes its temporary files. Calling it again does no harm. */
  async stop(): Promise<void> {
    await this.kill();
    await rm(this.#folder, { recursive: true, force: true, maxRetries: 5 });
    await this.#watchdog.dismiss();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  #writeFiles(): void {
    const { config, myId } = this.#options;
    const place = { dataDir: this.dataDir, clientPort: this.port, clientPortAddress: '127.0.0.1' };
    writeFileSync(join(this.#folder, 'zoo.cfg'), configFile({ ...place, ...config }));
    writeFileSync(join(this.#folder, 'logback.xml'), LOGBACK_CONFIG);
    mkdirSync(this.dataDir, { recursive: true });
    if (myId !== undefined) writeFileSync(join(this.dataDir, 'myid'), `${myId}\n`);
  }

  async #spawn(): Promise<void> {
    const { jvmFlags = QUICK_START_FLAGS, properties } = this.#options;
    const logging = {
      'logback.configurationFile': join(this.#folder, 'logback.xml'),
      'org.slf4j.simpleLogger.defaultLogLevel': 'warn',
    };
    const args = [
      ...jvmFlags,
      ...propertyFlags({ ...logging, ...properties }),
      '-cp',
      this.#install.classPath.join(delimiter),
      MAIN_CLASS,
      join(this.#folder, 'zoo.cfg'),
    ];
    const log = openSync(join(this.#folder, 'server.log'), 'w');
    const child = spawn(this.#install.java, args, { stdio: ['ignore', log, log], windowsHide: true });
    closeSync(log);
    this.#watchdog.guard(child.pid);
    await once(child, 'spawn');
    const gone = once(child, 'exit').then(() => {
      this.#jvm = undefined;
      this.#watchdog.guard(undefined);
    });
    this.#jvm = { child, gone };
    child.unref();
  }

  async #untilAnswer(word: string, expected: string): Promise<void> {
    const deadlineMs = performance.now() + START_TIMEOUT_MS;
    while (!(await probe(this.port, word)).includes(expected)) {
      if (!this.#jvm) throw new EarlyExit(this.#describe('exited while starting'));
      if (performance.now() > deadlineMs) {
        throw new Error(this.#describe(`did not start within ${START_TIMEOUT_MS} ms`));
      }
      await new Promise<void>((resolve) => SYSTEM.shortly(20, resolve));
    }
  }

  #describe(failure: string): string {
    return `ZooKeeper on ${this.connectString} ${failure}. It printed:\n${this.log.slice(-4000)}`;
  }
}

class EarlyExit extends Error {}
