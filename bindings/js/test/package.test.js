// The package as a user gets it: with the tools that they use, and the manual's examples.

import assert from 'node:assert/strict';
import { copyFileSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { buildSync, transformSync } from 'esbuild';
import { BY_URL, LONG, PACKAGE, run, runProgram, scratch, startRedis } from './support.js';

const cwd = mkdtempSync(join(tmpdir(), 'redlock-js-'));
after(() => rmSync(cwd, { recursive: true }));

before(async () => {
  writeFileSync(join(cwd, 'package.json'), '{}');
  const packed = await run('npm', ['pack', '--json', '--pack-destination', cwd], { cwd: PACKAGE });
  const [{ filename, files }] = JSON.parse(packed.stdout);
  const besideSource = files.map(({ path }) => path).filter((path) => !path.startsWith('src/'));
  assert.deepEqual(besideSource.sort(), ['LICENSE', 'generated/index.cjs', 'generated/module.cjs', 'package.json']);
  await run('npm', ['install', '--offline', '--no-audit', `./${filename}`], { cwd });
  for (const name of ['redis', 'ioredis', '@types']) {
    symlinkSync(join(PACKAGE, 'node_modules', name), join(cwd, 'node_modules', name));
  }
});

const tool = (name) => join(PACKAGE, 'node_modules/.bin', name);
const patient = (url) => `${url}?timeout=20s`;

const APP = `
  import { Redlock } from 'libredlock';
  Redlock.open(process.env.REDIS_URL ?? '')
    .then((locks) => locks.synchronized('a', { ttl: ${LONG} }, (lock) => lock.name))
    .then(console.log);`;

async function assertLocks(path, url) {
  const printed = await run(process.execPath, [path], { env: { REDIS_URL: patient(url) } });
  assert.deepEqual({ ...printed }, { stdout: 'a\n', stderr: '' });
}

test("the manual's examples print what they say, with one server of the quorum down", async (t) => {
  const servers = await Promise.all([1, 2, 3].map(() => startRedis(t)));
  await servers[2].stop();
  const manual = ['docs/javascript.md', 'README.md'].map((page) => readFileSync(join(PACKAGE, '../..', page))).join('');
  const examples = [...manual.matchAll(/^```js\n(.*?)^```/gms)].map(([, source]) => source);
  assert.ok(examples.length >= 5 && examples.some((example) => example.includes('redis+quorum://')));
  for (const example of examples) {
    const local = example.replace(/redis([123]):6379/g, (_, n) => `127.0.0.1:${servers[n - 1].port}`);
    const whole = example.startsWith('import') ? local : `${BY_URL}${local}`;
    const source = transformSync(whole, { supported: { using: false } }).code;
    const printed = [...example.matchAll(/\/\/ prints: (.*\n)/g)].map(([, line]) => line).join('');
    assert.notEqual(printed, '', example);
    assert.equal(await runProgram(source, { cwd, REDIS_URL: servers[0].url }), printed);
  }
});

test('an esbuild bundle needs no file beside it, as CommonJS and as ESM', async (t) => {
  const { url } = await startRedis(t);
  for (const [format, name] of [['cjs', 'app.cjs'], ['esm', 'app.mjs']]) {
    const outfile = join(scratch(t), name);
    const options = { stdin: { contents: APP, resolveDir: cwd }, bundle: true, minify: true, platform: 'node' };
    assert.deepEqual(buildSync({ ...options, format, outfile }).warnings, []);
    await assertLocks(outfile, url);
  }
});

test("TypeScript's CommonJS output checks and runs", async (t) => {
  const { url } = await startRedis(t);
  writeFileSync(join(cwd, 'app.ts'), APP);
  await run(tool('tsc'), ['--strict', '--skipLibCheck', '--module', 'node16', '--types', 'node', 'app.ts'], { cwd });
  assert.match(readFileSync(join(cwd, 'app.js'), 'utf8'), /require\("libredlock"\)/);
  await assertLocks(join(cwd, 'app.js'), url);
});

test('require and import give the same classes of error', async () => {
  const source = `
    import { createRequire } from 'node:module';
    import { InvalidError } from 'libredlock';
    const { Redlock } = createRequire(process.cwd() + '/')('libredlock');
    await Redlock.open('').catch((error) => console.log(error instanceof InvalidError));`;
  assert.equal(await runProgram(source, { cwd }), 'true\n');
});

test('Jest runs it on its defaults, with and after fake timers', async (t) => {
  const { url } = await startRedis(t);
  copyFileSync(join(PACKAGE, 'test/timers.jest.cjs'), join(cwd, 'timers.test.js'));
  const { stderr } = await run(tool('jest'), [], { cwd, env: { ...process.env, REDIS_URL: url } });
  assert.match(stderr, /Tests: +4 passed, 4 total/);
  assert.doesNotMatch(stderr, /did not exit/);
});

test("renewals and waits work after Node's own fake timers", async (t) => {
  const { url } = await startRedis(t);
  const source = `${BY_URL}
    import { mock } from 'node:test';
    process.removeAllListeners('warning');
    mock.timers.enable();
    await locks.synchronized('a', { ttl: ${LONG}, renew: true }, () => {});
    mock.timers.reset();
    console.log(await locks.synchronized('a', { ttl: 1500, renew: true }, () => locks.acquire('a', { ttl: 1500, wait: 1600 })));`;
  assert.equal(await runProgram(source, { cwd, REDIS_URL: patient(url) }), 'null\n');
});
