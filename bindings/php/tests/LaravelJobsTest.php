<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Illuminate\Console\Scheduling\{CacheEventMutex, Event};
use Illuminate\Queue\Middleware\WithoutOverlapping;
use Illuminate\Support\Facades\Cache;
use Redlock\LostException;
use Redlock\Tests\Support\{Job, LaravelTestCase, UniqueJob};

final class LaravelJobsTest extends LaravelTestCase
{
    private const OLD_HOST = ['cache.default' => 'stock'];
    /** Keeps the worker alive after its jobs, so that the end of its process frees nothing. */
    private const WORK = 'Laravel::work($app); echo "idle\n"; fgets(STDIN);';

    public function testAUniqueJobIsQueuedOnceByOldAndNewHostsUntilItHasRun(): void
    {
        dispatch(new UniqueJob('echo "ran\n";'));
        dispatch(new UniqueJob());
        self::assertSame('', $this->spawnApp('dispatch(new UniqueJob());', self::OLD_HOST)->output());
        self::assertSame([1, 1], [$this->app['queue']->size(), $this->oursAmong('laravel_unique_job:')]);
        self::assertSame('ran', $this->spawnApp('Laravel::work($app);')->line());
        self::eventually(fn () => $this->redis->keys('*unique*') === []);
    }

    public function testWithoutOverlappingKeepsOldAndNewHostsOutAndEndsSoonAfterACrash(): void
    {
        $job = fn (string $code) => (new Job($code))->through([(new WithoutOverlapping('a'))->dontRelease()]);
        dispatch($job('echo "first\n"; fgets(STDIN);'));
        $first = $this->spawnApp(self::WORK);
        self::assertSame('first', $first->line());
        self::assertSame(1, $this->oursAmong('laravel-queue-overlap:'));
        $this->assertTtl(30_000, $this->redis->keys('*overlap*:a')[0]);
        foreach ([[], self::OLD_HOST] as $host) {
            dispatch($job('echo "overlapped\n";'));
            self::assertSame('', $this->spawnApp('Laravel::work($app);', $host)->output());
        }
        $first->proceed();
        self::assertSame(['idle', []], [$first->line(), $this->redis->keys('*overlap*')]);
    }

    public function testAJobThatOutlastsTheRenewalOfWithoutOverlappingFails(): void
    {
        $this->boot(['cache.stores.redis.renewed_ttl' => 0.5]);
        $job = function (): void {
            $this->redis->rawCommand('CLIENT', 'PAUSE', '600');
            self::eventually(fn () => $this->redis->keys('*overlap*') === []);
        };
        $middleware = new WithoutOverlapping('a');
        self::assertThrows(LostException::class, 'overlap', fn () => $middleware->handle(new Job(), $job));
    }

    public function testAJobThatTimesOutFreesItsLockBeforeItIsKilled(): void
    {
        if (!class_exists('Illuminate\Queue\Events\JobTimedOut')) {
            self::markTestSkipped('Laravel 8 announces no timeout');
        }
        dispatch((new Job('echo "began"; for (;;) sleep(1);', timeout: 1))->through([new WithoutOverlapping('a')]));
        self::assertSame(['began', []], [$this->spawnApp(self::WORK)->output(), $this->redis->keys('*overlap*')]);
    }

    public function testTheSchedulersLockOutlivesItsProcessAndKeepsOldHostsOut(): void
    {
        $event = '$mutex = $app->make(' . CacheEventMutex::class . '::class);
            $event = (new ' . Event::class . '($mutex, "report"))->withoutOverlapping();';
        $create = fn (array $host) => $this->spawnApp("$event echo (int) \$mutex->create(\$event);", $host)->output();
        $hosts = [['cache.stores.redis.release_forgotten' => true], [], self::OLD_HOST];
        self::assertSame(['1', '0', '0'], array_map($create, $hosts));
        // Laravel 8 keeps it as an entry of the cache.
        self::assertSame((int) method_exists(CacheEventMutex::class, 'shouldUseLocks'), $this->oursAmong('framework/'));
        $this->spawnApp("$event \$mutex->forget(\$event);")->output();
        self::assertSame('1', $create(self::OLD_HOST));
    }

    /**
     * @testWith [false, "", ["client:worker", "given", "passed", "plain", "unique"]]
     *           [true, "", ["client:worker", "given", "passed", "unique"]]
     *           [true, "throw new DomainException();", ["client:worker", "given", "passed", "unique"]]
     */
    public function testAWorkerFreesWhatAJobForgotAndNothingThatOutlivesIt(bool $all, string $end, array $left): void
    {
        dispatch(new Job('(new Redlock\Client($url))->acquire("client:job", 600, renew: true);
            Cache::lock("plain")->get();
            Cache::lock("given", 600, "owner")->get();
            ($passed = Cache::lock("passed"))->get();
            $passed->owner();
            dispatch(new Redlock\Tests\Support\UniqueJob())->onQueue("later");' . $end));
        $worker = $this->spawnApp(
            '$client->acquire("client:worker", 600);' . self::WORK,
            ['cache.stores.redis.release_forgotten' => $all],
        );
        self::assertSame('idle', $worker->line());
        self::assertSame($left, $this->held());
        $this->assertTtl(self::YEAR_MS, self::key('passed'));
    }

    public function testASyncJobLeavesTheLocksOfItsRequest(): void
    {
        $this->client->acquire('client:request', 600);
        $job = new Job("(new Redlock\\Client('{$this->server->url}'))->acquire('client:job', 600);");
        dispatch($job)->onConnection('sync');
        self::assertSame(['client:job', 'client:request'], $this->held());
    }

    /**
     * Debian has no Octane, so its events are dispatched by name.
     *
     * @testWith ["RequestReceived", "RequestTerminated"]
     *           ["TaskReceived", "TaskTerminated"]
     *           ["TickReceived", "TickTerminated"]
     *           ["RequestReceived", "WorkerErrorOccurred"]
     */
    public function testOctanesEventsFreeWhatAnOperationForgot(string $begins, string $ends): void
    {
        $this->client->acquire('client:worker', 600);
        event("Laravel\\Octane\\Events\\$begins");
        $this->client->acquire('client:request', 600);
        Cache::lock('plain', 600)->get();
        event("Laravel\\Octane\\Events\\$ends");
        self::assertSame(['client:worker', 'plain'], $this->held());
    }

    /** @return list<string> The locks of this library, by the last word of their names. */
    private function held(): array
    {
        $names = array_map(fn ($info) => $info->name, iterator_to_array($this->client->list(), false));
        $names = array_unique(preg_replace(['/.*(unique).*/', '/^shop:cache:?/'], ['$1', ''], $names));
        sort($names);
        return $names;
    }

    private function oursAmong(string $prefix): int
    {
        return iterator_count($this->client->list(self::key($prefix)));
    }
}
