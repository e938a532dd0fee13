<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Illuminate\Contracts\Cache\LockTimeoutException;
use Illuminate\Support\Facades\Cache;
use Redlock\{Client, FenceTable, InvalidException, LostException};
use Redlock\Tests\Support\{Apps, LaravelTestCase, Manual};

final class LaravelLockTest extends LaravelTestCase
{
    /**
     * @testWith ["redis", "stock", 60]
     *           ["stock", "redis", 60]
     *           ["redis", "stock", 0]
     *           ["stock", "redis", 0]
     *           ["redis", "redis", 60]
     */
    public function testOldAndNewHostsExcludeAndReleaseEachOther(string $first, string $second, int $ttl): void
    {
        [$first, $second] = [Cache::store($first), Cache::store($second)];
        $lock = $first->lock('a', $ttl);
        self::assertSame([true, false, false], [$lock->get(), $lock->get(), $second->lock('a', $ttl)->get()]);
        self::assertSame($lock->owner(), $this->redis->get(self::key('a')));
        self::assertSame([false, false], [$second->lock('a')->release(), $second->restoreLock('a', 'x')->release()]);
        self::assertSame([true, false], [$second->restoreLock('a', $lock->owner())->release(), $lock->release()]);

        self::assertTrue($lock->get());
        $second->lock('a')->forceRelease();
        self::assertSame([false, true], [$lock->release(), $second->lock('a', $ttl)->get()]);
    }

    public function testTheManualsStoreAndLockWork(): void
    {
        [$store, $code] = Manual::blocks('laravel.md', 'php');
        $this->boot(['cache.stores' => eval("return [$store];")]);
        $ship = fn () => iterator_count($this->client->list('shop:'));
        self::assertSame(1, eval('return \\' . Cache::class . substr(str_replace('ship()', '$ship()', $code), 5)));
    }

    public function testTheCacheItselfIsStillLaravels(): void
    {
        Cache::put('a', ['value'], 60);
        self::assertSame([['value'], 0], [Cache::store('stock')->get('a'), $this->redis->dbSize()]);
    }

    public function testACallbackRunsUnderTheLockWhichIsThenFreed(): void
    {
        self::assertFalse(Cache::lock('a', 60)->get(fn () => Cache::lock('a', 60)->get(fn () => 'ran')));
        self::assertSame(7, Cache::lock('a', 60)->block(1, fn () => 7));
        $throwing = fn () => Cache::lock('a')->get(fn () => throw new \DomainException('work'));
        self::assertThrows(\DomainException::class, 'work', $throwing);
        self::assertSame(0, $this->redis->dbSize());
    }

    public function testBlockWaitsInTheQueueOrThrowsLaravelsException(): void
    {
        $lock = Cache::lock('a', 60);
        $lock->get();
        self::assertThrows(LockTimeoutException::class, '', fn () => Cache::lock('a', 60)->block(0.05));
        $waiter = $this->spawnApp('echo Cache::lock("a", 60)->block(30, fn () => "ran");');
        $this->awaitWaiters(self::key('a'), 1);
        $lock->release();
        self::assertSame('ran', $waiter->output());
    }

    public function testALockOutlivesItsProcessUnlessItHasACallback(): void
    {
        $owner = $this->spawnApp('$lock = Cache::lock("passed", 60); $lock->get(); echo $lock->owner();
            Cache::lock("throttle", 60)->get();
            Cache::lock("callback", 60)->get(fn () => exit);')->output();
        self::assertSame([true, false], [Cache::lock('throttle')->isLocked(), Cache::lock('callback')->isLocked()]);
        self::assertTrue(Cache::restoreLock('passed', $owner)->release());
    }

    public function testATtlOfZeroIsRenewedAroundACallbackAndIsOtherwiseAYear(): void
    {
        Cache::lock('a')->get();
        $this->assertTtl(self::YEAR_MS, self::key('a'));
        Cache::lock('b')->get(function (): void {
            $this->assertTtl(30_000, self::key('b'));
        });
        $renewed = Cache::lock('c');
        self::assertTrue($renewed->get(function () use ($renewed): bool {
            $renewed->refresh(1);
            usleep(1_200_000);
            return $renewed->isOwnedBy($renewed->owner());
        }));
    }

    public function testOnlyTheOwnerRefreshesALockAndIsToldThatItOwnsIt(): void
    {
        [$lock, $other] = [Cache::lock('a', 10, 42), Cache::lock('a', 10)];
        self::assertSame([false, true, true], [$other->isLocked(), $lock->get(), $other->isLocked()]);
        self::assertSame([true, false, false], [$other->isOwnedBy(42), $lock->isOwnedBy('x'), $lock->isOwnedBy(null)]);
        self::assertSame([false, true], [$other->refresh(600), Cache::restoreLock('a', '42')->refresh(100)]);
        Client::releaseAll();
        $this->assertTtl(100_000, self::key('a'));
    }

    public function testAnOwnerReleasesTheLockThatItTookAgainElsewhere(): void
    {
        [$first, $second] = [Cache::lock('a', 60, 'me'), Cache::lock('a', 60, 'me')];
        self::assertSame([true, true], [$first->get(), $second->release()]);
        self::assertSame([true, true], [$second->get(), $first->release()]);
        self::assertSame(0, $this->redis->dbSize());
    }

    /**
     * @testWith ["stock"]
     *           ["redis"]
     */
    public function testAnOwnerLastsThroughAcquiresAndCopies(string $store): void
    {
        $cache = Cache::store($store);
        $copy = clone ($lock = $cache->lock('a', 60));
        self::assertSame([true, true, $lock->owner()], [$lock->get(), $copy->release(), $copy->owner()]);

        ($lock = $cache->lock('a', 60))->get();
        $restored = $cache->restoreLock('a', json_decode(json_encode($owner = $lock->owner())));
        self::assertSame([false, true, true], [$lock->get(), $lock->release(), $lock->get()]);
        self::assertSame([$owner, true], [$lock->owner(), $restored->release()]);
    }

    /**
     * @testWith ["phpredis"]
     *           ["predis"]
     */
    public function testAnEventsNameLacksTheConnectionsConfiguredPrefix(string $client): void
    {
        Apps::load('Predis');
        $this->boot(['database.redis.client' => $client]);
        $names = new \ArrayObject();
        Client::observe(fn ($event) => $names[] = "shop:$event->name");
        Cache::lock('a', 60)->get();
        Client::observe(null);
        self::assertSame([[self::key('a')], [self::key('a')]], [[...$names], $this->redis->keys('*')]);
    }

    public function testTheManualsLockIsRenewedFencedAndLabelled(): void
    {
        $ship = function (int $fence): void {
            self::assertGreaterThan(0, $fence);
            self::assertSame('nightly import', $this->client->inspect(self::key('import'))->holders[0]->label);
        };
        $changes = ['Cache::' => Cache::class . '::', 'ship(' => '$ship(', 'use ($lock' => 'use ($ship, $lock'];
        eval(strtr(Manual::blocks('laravel.md', 'php')[2], $changes));
        self::assertSame([2, 0], [self::getCount(), $this->redis->exists(self::key('import'))]);
    }

    public function testATableOfFencesRefusesAStaleHolderAndKeepsTenantsApart(): void
    {
        $fences = new FenceTable(new \PDO('sqlite::memory:'));
        $fences->create();
        $take = fn () => tap(Cache::lock('a', 60)->withFence(), fn ($lock) => $lock->get());
        $commit = fn ($lock) => $fences->transaction($lock->held(), fn () => 'ran');
        $stale = $take();
        Cache::lock('a')->forceRelease();
        $next = $take();
        $this->app['redis']->connection()->client()->setOption(\Redis::OPT_PREFIX, 'tenant:');
        self::assertSame(['ran', 'ran'], [$commit($take()), $commit($next)]);
        self::assertThrows(LostException::class, 'fence', fn () => $commit($stale));
    }

    public function testALockThatAsksForRenewalHasItUntilItsJobEndsAndThenLastsItsTtl(): void
    {
        $lock = Cache::lock('a', 1.5)->withRenewal();
        self::assertThrows(LostException::class, 'acquire or restore it first', $lock->assertHeld(...));
        $lock->get();
        $restored = Cache::restoreLock('a', $lock->owner());
        usleep(1_600_000);
        self::assertSame($lock->held()->token(), $restored->held()->token());
        Client::releaseAll();
        $this->awaitExpiry(self::key('a'));
        self::assertThrows(LostException::class, '', $lock->assertHeld(...));
    }

    public function testACallbackThatOutlastsItsRenewalEndsInAnExceptionUnlessItThrewItsOwn(): void
    {
        $this->boot(['cache.stores.redis.renewed_ttl' => '0.5']);
        $outage = function (): void {
            $this->redis->rawCommand('CLIENT', 'PAUSE', '600');
            $this->awaitExpiry(self::key('a'));
        };
        self::assertThrows(LostException::class, '', fn () => Cache::lock('a')->get($outage));
        $throwing = fn () => Cache::lock('a')->block(30, fn () => throw new \DomainException('work' . $outage()));
        self::assertThrows(\DomainException::class, 'work', $throwing);
        self::assertNull(Cache::lock('a', 0.5)->block(30, $outage), 'a ttl of its own ends in silence, as before');
    }

    /**
     * @testWith [600, 600000]
     *           [null, 30000]
     *           [false, 31622400000]
     *           ["0", 31622400000]
     */
    public function testTheStoreChoosesTheRenewedTtlOrNoRenewal(mixed $option, int $ttl): void
    {
        $this->boot(['cache.stores.redis.renewed_ttl' => $option]);
        Cache::lock('a')->get(fn () => $this->assertTtl($ttl, self::key('a')));
    }

    public function testUnderARestartGuardALockThatMustLastLongerIsRefusedAndNotShortened(): void
    {
        $this->boot(['cache.stores.redis.lock_url' => "{$this->guardedUrl()}&prefix=shop:"]);
        self::assertSame([1, 2], [Cache::lock('a', 4)->get(fn () => 1), Cache::lock('a')->get(fn () => 2)]);
        self::assertThrows(InvalidException::class, 'raise restart_guard', Cache::lock('a', 5)->get(...));
        self::assertThrows(InvalidException::class, 'uniqueFor', Cache::lock('a')->get(...));
        self::assertSame([], $this->redis->keys('*'));
    }

    public function testAHolderWhoseRenewalFailedDoesNotFreeTheNextHolderOfTheSameObject(): void
    {
        $this->boot(['cache.stores.redis.renewed_ttl' => 1.5]);
        $lock = Cache::lock('a');
        $enter = fn () => new \Fiber(fn () => $lock->get(fn () => \Fiber::suspend()));
        ($first = $enter())->start();
        $held = $lock->held();
        $this->redis->del(self::key('a'));
        self::eventually(fn () => !$held->isHeld());
        ($second = $enter())->start();
        self::assertThrows(LostException::class, '', $first->resume(...));
        self::assertTrue($lock->isLocked());
        $second->resume();
        self::assertFalse($lock->isLocked());
    }

    public function testATimeWithAUnitIsRefused(): void
    {
        self::assertThrows(InvalidException::class, 'ttl is "5m"', fn () => Cache::lock('a', '5m'));
        self::assertThrows(InvalidException::class, 'wait is "1m"', fn () => Cache::lock('a', '5')->block('1m'));
    }
}
