import { describe, test } from 'vitest';
import { launchExample, outputOf, SLOW } from './launch.js';

const ownLines = (output: string) => output.split('\n').filter((line) => /^\S/.test(line));

describe('--trace and --tree', SLOW, () => {
  test("--trace puts znodes, versions and watches between the program's lines, with no noise", async ({
    expect,
  }) => {
    const output = await outputOf('run.ts count-down-latch --trace');

    expect(ownLines(output).slice(-2)).toEqual(['services to go: 0', 'the gateway opens']);
    const [, after] = output.split('\npublishing the configuration\n');
    expect(after).toMatch(
      /gateway +> set \/configured\/~state = \{count: 1, remaining: 0\} if it is still at version 0/,
    );
    expect(after).toMatch(/cache +! watch fires: \/configured\/~state has changed/);
    expect(output).not.toMatch(/[\da-f]{8}-|receipt|~new|sync|undefined/);
  });

  test('--tree shows who watches whom, and ends with no node left in the line', async ({ expect }) => {
    const output = await outputOf('run.ts reentrant-lock --tree');

    expect(output).toMatch(/├─ lock-\d{3} +teller-\d+'s <- teller-\d+ watches it\n/);
    expect(output).toMatch(/\d+ more lines, which --full shows/);
    expect(output).toMatch(
      /\/account-lock\n +│ +\/balance += 1110 \(version 30\)\n +│\nclosing balance: 1110\n/,
    );
  });

  test.for([
    ['fencing --tree', 'NODE_DEBUG=zookeeper-concurrent traces them all'],
    ['semaphore --trace --java', 'does not go with --java'],
  ])('says why "%s" cannot be', async ([args, message], { expect }) => {
    const failure = await launchExample(`run.ts ${args}`).catch((error) => error);
    expect(failure).toMatchObject({ code: 1, stderr: expect.stringContaining(message!) });
  });
});
