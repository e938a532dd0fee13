// The package as a user gets it, and the manual's examples on it.

import assert from 'node:assert/strict';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { PACKAGE, PRELUDE, run, runProgram, scratch, startRedis } from './support.js';

test("the packed package installs outside the checkout and runs the manual's examples", async (t) => {
  const cwd = scratch(t);
  writeFileSync(join(cwd, 'package.json'), '{}');
  const packed = await run('npm', ['pack', '--json', '--pack-destination', cwd], { cwd: PACKAGE });
  const [{ filename, files }] = JSON.parse(packed.stdout);
  const besideSource = files.map(({ path }) => path).filter((path) => !path.startsWith('src/'));
  assert.deepEqual(besideSource.sort(), ['LICENSE', 'package.json', 'redlock.wasm']);
  await run('npm', ['install', '--offline', '--no-audit', `./${filename}`], { cwd });
  for (const name of ['redis', 'ioredis']) {
    symlinkSync(join(PACKAGE, 'node_modules', name), join(cwd, 'node_modules', name));
  }

  const urls = (await Promise.all([1, 2, 3].map(() => startRedis(t)))).map(({ url }) => url);
  const manual = readFileSync(join(PACKAGE, '../../docs/javascript.md'), 'utf8');
  const examples = [...manual.matchAll(/^```js\n(.*?)^```/gms)].map(([, source]) => source);
  assert.ok(examples.length >= 5);
  for (const example of examples) {
    const source = example.startsWith('import') ? example : `${PRELUDE}${example}await redis.close();`;
    const printed = [...example.matchAll(/\/\/ prints: (.*\n)/g)].map(([, line]) => line).join('');
    assert.notEqual(printed, '', example);
    assert.equal(await runProgram(source, { cwd, REDIS_URL: urls[0], REDIS_URLS: urls.join() }), printed);
  }
});
