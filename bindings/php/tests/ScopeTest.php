<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Fiber;
use Redlock\{Client, Scope};
use Redlock\Tests\Support\TestCase;

final class ScopeTest extends TestCase
{
    public function testItReleasesWhatItsJobTookAndNothingElse(): void
    {
        $worker = $this->client->acquire('worker', 60.0, renew: true, owner: 'me');
        $this->client->acquire('passed', 60.0, token: 't')->detach();
        $result = Scope::run(function (): string {
            $this->client->acquire('forgotten', 60.0, renew: true);
            (new Client("{$this->server->url}?prefix=other:"))->acquire('client', 60.0);
            $this->client->adopt('passed', 't');
            $this->client->acquire('detached', 60.0)->detach();
            self::assertNotNull($this->client->acquire('worker', 60.0, owner: 'me'));
            return 'done';
        });
        self::assertSame(['done', ['detached', 'worker']], [$result, $this->keys()]);
        $worker->release();
        self::assertSame(['detached'], $this->keys());
    }

    public function testAJobsExceptionPassesThroughAndALossIsNotThrown(): void
    {
        self::assertThrows(\DomainException::class, 'job', fn () => Scope::run(function (): void {
            $this->client->acquire('a', 60.0);
            $this->client->acquire('lost', 60.0);
            $this->redis->del('lost');
            throw new \DomainException('job');
        }));
        self::assertSame([], $this->keys());
    }

    public function testAnOuterScopeCoversInnerOnesButNoLaterLock(): void
    {
        $outer = Scope::begin();
        $this->client->acquire('outer', 60.0);
        Scope::run(fn () => $this->client->acquire('inner', 60.0));
        $dropped = Scope::begin();
        $this->client->acquire('dropped', 60.0);
        unset($dropped);
        self::assertSame(['dropped', 'outer'], $this->keys());
        $outer->end();
        $this->client->acquire('later', 60.0);
        $outer->end();
        self::assertSame(['later'], $this->keys());
    }

    public function testInterleavedCoroutinesKeepTheirOwnLocks(): void
    {
        $job = fn (string $name) => Scope::run(function () use ($name): void {
            $this->client->acquire("$name:1", 60.0);
            Fiber::suspend();
            $this->client->acquire("$name:2", 60.0);
            Fiber::suspend();
        });
        [$main, $a, $b] = [Scope::begin(), new Fiber($job), new Fiber($job)];
        $a->start('a');
        $b->start('b');
        $this->client->acquire('main', 60.0);
        $b->resume();
        $a->resume();
        $a->resume();
        self::assertSame(['b:1', 'b:2', 'main'], $this->keys());
        $main->end();
        self::assertSame(['b:1', 'b:2'], $this->keys());
        $b->resume();
        self::assertSame([], $this->keys());
    }

    public function testItCoversAFiberThatNoLoopRunsAndThatHasNoScopeOfItsOwn(): void
    {
        Scope::run(fn () => (new Fiber(fn () => $this->client->acquire('a', 60.0, renew: true)))->start());
        self::assertSame([], $this->keys());
    }

    /** @return list<string> */
    private function keys(): array
    {
        $keys = $this->redis->keys('*');
        sort($keys);
        return $keys;
    }
}
