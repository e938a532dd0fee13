// JavaScript and native processes on one lock.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { LONG, PACKAGE, open, queued, scratch, setUp } from './support.js';

const OK = 0;
const BUSY = 1;

/** Starts contender.c on the name "a", and gives a function that tells it one line. */
function native(t, url) {
  const child = spawn(join(PACKAGE, '../../build/js/contender'), [url, 'a'], { stdio: ['pipe', 'pipe', 'inherit'] });
  t.after(() => child.kill('SIGKILL'));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return async (line) => {
    child.stdin.write(`${line}\n`);
    const [status, fence, token] = (await lines.next()).value.split(' ');
    return { status: Number(status), fence: Number(fence), token };
  };
}

test('JavaScript and native waiters are served in one order, with rising fences', async (t) => {
  const { locks, admin, url } = await setUp(t);
  const holder = await locks.acquire('a', { ttl: LONG, fence: true });
  const served = [];
  const inJavaScript = async (place) => {
    const options = { ttl: LONG, wait: LONG, fence: true };
    await (await open(t, url)).synchronized('a', options, ({ fence }) => served.push({ place, fence }));
  };
  const inC = async (place) => {
    const tell = native(t, url);
    served.push({ place, fence: (await tell(`acquire ${LONG}`)).fence });
    assert.equal((await tell('release')).status, OK);
  };
  const turns = [];
  for (const waiter of [inC, inJavaScript, inJavaScript, inC, inJavaScript, inC]) {
    turns.push(waiter(turns.length));
    await queued(admin, 'a', turns.length);
  }
  await holder.release();
  await Promise.all(turns);
  assert.deepEqual(served.map(({ place }) => place), [0, 1, 2, 3, 4, 5]);
  assert.ok(served.every(({ fence }, index) => fence > (served[index - 1] ?? holder).fence));
});

test('no update is lost between JavaScript and native processes', async (t) => {
  const { locks, admin, url } = await setUp(t);
  const path = join(scratch(t), 'count');
  writeFileSync(path, '0');
  const count = async () => {
    for (let turn = 0; turn < 100; turn++) {
      await locks.synchronized('a', { ttl: LONG, wait: Infinity }, async () => {
        const number = Number(readFileSync(path, 'utf8'));
        await sleep(1);
        writeFileSync(path, String(number + 1));
      });
    }
  };
  const gate = await locks.acquire('a', { ttl: LONG });
  const all = [count(), count(), native(t, url)(`count ${path}`), native(t, url)(`count ${path}`)];
  await queued(admin, 'a', 4);
  await gate.release();
  await Promise.all(all);
  assert.equal(readFileSync(path, 'utf8'), '400');
});

test('a token hands a lock over in both directions', async (t) => {
  const { locks, admin, url } = await setUp(t);
  const tell = native(t, url);
  const ours = await locks.acquire('a', { ttl: LONG });
  ours.detach();
  assert.equal((await tell('acquire 0')).status, BUSY);
  assert.equal((await tell(`adopt ${ours.token}`)).status, OK);
  assert.equal((await tell('release')).status, OK);

  const { token } = await tell('acquire 0');
  await assert.rejects(locks.adopt('a', ours.token), { name: 'LostError' });
  await (await locks.adopt('a', token, { renew: true })).release();
  assert.equal(await admin.exists('a'), 0);
});
