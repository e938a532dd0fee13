<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\{Client, Kind, LostException};
use Redlock\Symfony\{LockStore, SemaphoreStore};
use Redlock\Tests\Support\{Apps, Process, Server, TestCase};
use Symfony\Component\Lock\Exception\{InvalidTtlException, LockAcquiringException, LockConflictedException};
use Symfony\Component\Lock\{Key, LockFactory};
use Symfony\Component\Lock\Store\{CombinedStore, RedisStore};
use Symfony\Component\Lock\Strategy\UnanimousStrategy;
use Symfony\Component\Semaphore\Exception\RuntimeException as SemaphoreException;
use Symfony\Component\Semaphore\SemaphoreFactory;

final class SymfonyStoreTest extends TestCase
{
    private LockFactory $ours;

    protected function setUp(): void
    {
        Apps::load('Symfony/Component/Lock', 'Symfony/Component/Semaphore');
        parent::setUp();
        $this->ours = new LockFactory(new LockStore($this->client));
    }

    /**
     * @testWith ["acquire", "acquire"]
     *           ["acquire", "acquireRead"]
     *           ["acquireRead", "acquire"]
     *           ["acquireRead", "acquireRead"]
     */
    public function testOldAndNewHostsExcludeEachOtherEvenAsReaders(string $first, string $second): void
    {
        [$new, $old] = [$this->ours->createLock('a'), $this->stock()->createLock('a')];
        foreach ([[$new, $old], [$old, $new]] as [$holder, $other]) {
            self::assertSame([true, false], [$holder->$first(), $other->$second()]);
            $other->release();
            self::assertTrue($holder->isAcquired());
            $holder->release();
        }
    }

    public function testABlockedHostGetsTheLockThatAnOldHostReleases(): void
    {
        $old = $this->stock()->createLock('a');
        $old->acquire();
        $waiter = $this->spawnFactory('echo (int) $factory->createLock("a")->acquire(true);');
        $this->awaitWaiters('a', 1);
        $old->release();
        self::assertSame('1', $waiter->output());
    }

    public function testABlockedPromotionKeepsItsShareUntilTheOtherReaderLeaves(): void
    {
        $reader = $this->ours->createLock('a');
        $reader->acquireRead();
        $writer = $this->spawnFactory('$lock = $factory->createLock("a"); $lock->acquireRead(true);
            echo json_encode([$lock->acquire(), $lock->isAcquired(), $lock->acquire(true)]), "\n"; fgets(STDIN);');
        $this->awaitWaiters('a', 1);
        self::assertThrows(LockConflictedException::class, '"a"', fn () => $reader->acquire(true));
        $reader->release();
        self::assertSame(['[false,true,true]', Kind::Exclusive], [$writer->line(), $this->client->inspect('a')->kind]);
    }

    /**
     * Messenger's deduplication does this.
     *
     * @testWith ["acquire"]
     *           ["acquireRead"]
     */
    public function testASerializedKeyCarriesItsLockToAnotherProcess(string $acquire): void
    {
        $key = unserialize($this->spawnFactory('$key = new Symfony\Component\Lock\Key("a");
            $factory->createLockFromKey($key, 60, false)->' . $acquire . '(); echo serialize($key);')->output());
        $this->assertTtl(60_000, 'a');
        $lock = $this->ours->createLockFromKey($key, 600);
        self::assertSame([true, false], [$lock->isAcquired(), $this->ours->createLock('a')->acquire()]);
        $lock->refresh();
        $this->assertTtl(600_000, 'a');
        $lock->release();
        self::assertSame(0, $this->redis->exists('a'));
    }

    /**
     * @testWith ["before"]
     *           ["during"]
     */
    public function testAKeyStillHoldsALockThatItsCopyRefreshed(string $leaseEnds): void
    {
        $lock = $this->ours->createLockFromKey($key = new Key('a'), 1.0, false);
        $lock->acquire();
        $this->ours->createLockFromKey(unserialize(serialize($key)), 600, false)->refresh();
        if ($leaseEnds === 'before') {
            self::eventually($lock->isExpired(...));
        } else {
            $this->redis->rawCommand('CLIENT', 'PAUSE', '1000');
        }
        self::assertTrue($lock->isAcquired());
        $lock->release();
        self::assertSame(0, $this->redis->exists('a'));
    }

    public function testAnExpiredLockIsNotRefreshedAndCanBeTakenAgain(): void
    {
        $lock = $this->ours->createLock('a', 60);
        $lock->acquire();
        $this->redis->del('a');
        self::assertThrows(LockConflictedException::class, '"a"', $lock->refresh(...));
        self::assertSame([false, true, true], [$lock->isAcquired(), $lock->acquire(), $lock->isAcquired()]);
    }

    public function testRenewalLastsAsLongAsTheKey(): void
    {
        $lock = (new LockFactory(new LockStore($this->client, renew: true)))->createLock('a', 1.5, false);
        $lock->acquire();
        $before = $this->client->counters()->renewed;
        self::eventually(fn () => $this->client->counters()->renewed >= $before + 4);
        self::assertSame([true, false], [$lock->isAcquired(), $lock->isExpired()]);
        unset($lock);
        self::assertSame(1, $this->redis->exists('a'));
        $this->awaitExpiry('a');
    }

    public function testOneKeyHoldsItsLockInSeveralStores(): void
    {
        $stores = [new LockStore($this->client), new LockStore(new Client("{$this->server->url}/1"))];
        $factory = new LockFactory(new CombinedStore($stores, new UnanimousStrategy()));
        self::assertTrue($factory->createLockFromKey($key = new Key('a'), 60, false)->acquire());
        self::assertCount(2, $this->redis->info('keyspace'));
        $factory->createLockFromKey(unserialize(serialize($key)))->release();
        self::assertSame([], $this->redis->info('keyspace'));
    }

    public function testAForkedChildLeavesItsParentsLocksAndPermits(): void
    {
        $output = $this->spawnFactory('require "Symfony/Component/Semaphore/autoload.php";
            $semaphores = new Symfony\Component\Semaphore\SemaphoreFactory(new Redlock\Symfony\SemaphoreStore($client));
            $all = [$factory->createLock("a"), $factory->createLock("b"), $semaphores->createSemaphore("c", 1)];
            array_map(fn ($one) => $one->acquire(), $all);
            if (pcntl_fork() === 0) {
                exit(json_encode([$all[0]->acquire(), $all[0]->release()]));
            }
            pcntl_wait($status);
            echo json_encode(array_map(fn ($one) => $one->isAcquired(), $all));')->output();
        self::assertSame('[false,null][true,true,true]', $output);
    }

    public function testUnderARestartGuardATtlWithinItWorksAndNoOtherIsShortened(): void
    {
        $store = new LockStore(new Client($this->guardedUrl()));
        foreach ([$store, new CombinedStore([$store], new UnanimousStrategy())] as $each) {
            $lock = (new LockFactory($each))->createLock('a', 4);
            self::assertSame([true, true, true], [$lock->acquireRead(), $lock->acquire(true), $lock->isAcquired()]);
            $lock->release();
        }
        foreach ([5, 300, null] as $ttl) {
            $lock = (new LockFactory($store))->createLock('a', $ttl);
            $refusal = self::assertThrows(LockAcquiringException::class, '"a"', $lock->acquire(...));
            self::assertStringContainsString('raise restart_guard', $refusal->getPrevious()->getMessage());
            self::assertSame(0, $this->redis->exists('a'));
        }
        self::assertTrue((new LockFactory($store->renewing()))->createLock('command')->acquire());
    }

    public function testTheTtlBeginsAfterASlowLogger(): void
    {
        $lock = $this->ours->createLock('a', 600);
        $lock->setLogger(new class extends \Psr\Log\AbstractLogger {
            public function log($level, $message, array $context = []): void
            {
                usleep(str_contains($message, 'acquired') ? 300_000 : 0);
            }
        });
        $began = hrtime(true);
        $lock->acquire();
        self::assertGreaterThan(600_200, $this->redis->pttl('a') + (hrtime(true) - $began) / 1e6);
    }

    public function testTheStoreOfCommandsKeepsATtlThatTheyChose(): void
    {
        $factory = new LockFactory((new LockStore($this->client))->renewing());
        ($refreshed = $factory->createLock('refreshed'))->acquire();
        $refreshed->refresh(3600);
        $factory->createLock('left', 3600, false)->acquire();
        $this->assertTtl(3_600_000, 'refreshed');
        $this->assertTtl(3_600_000, 'left');
    }

    public function testACycleIsTwoRequests(): void
    {
        $cycle = function (): void {
            $lock = $this->ours->createLock('a', 600);
            self::assertTrue($lock->acquire());
            $lock->release();
        };
        // The first loads the scripts, and one that a busy machine delays also extends its lock.
        self::eventually(function () use ($cycle): bool {
            $this->redis->rawCommand('CONFIG', 'RESETSTAT');
            $cycle();
            return array_map($this->timesRun(...), ['set', 'evalsha', 'eval']) === [1, 1, 0];
        });
    }

    public function testAKeyMayAskForRenewalOfItsOwnAndTellsOfItsLoss(): void
    {
        $store = new LockStore($this->client);
        $lock = (new LockFactory($store))->createLockFromKey($key = $store->createKey('a', renew: true), 1.5);
        self::assertThrows(LostException::class, 'acquire it first', fn () => $store->held($key));
        $lock->acquire();
        usleep(1_600_000);
        self::assertSame($store->held($key)->token(), $store->held(unserialize(serialize($key)))->token());
        $held = $store->held($key);
        $this->redis->del('a');
        self::eventually(fn () => !$held->isHeld());
        self::assertThrows(LostException::class, '"a"', fn () => $store->held($key));
    }

    public function testFailuresHaveSymfonysTypes(): void
    {
        self::assertThrows(InvalidTtlException::class, 'ttl', fn () => new LockStore($this->client, 0));
        $away = new Client('redis://127.0.0.1:' . Server::freePort() . '?timeout=100ms');
        $lock = (new LockFactory(new LockStore($away)))->createLock('a');
        self::assertThrows(LockAcquiringException::class, '"a"', $lock->acquire(...));
        $semaphore = (new SemaphoreFactory(new SemaphoreStore($away)))->createSemaphore('a', 2);
        self::assertThrows(SemaphoreException::class, '"a"', $semaphore->acquire(...));
    }

    public function testASemaphoreCountsWeightsAndIsApartFromTheLockOfItsName(): void
    {
        $factory = new SemaphoreFactory(new SemaphoreStore($this->client));
        $held = [$this->ours->createLock('a')];
        foreach ([[4, 3], [4, 2], [4, 1], [4, 1]] as [$limit, $weight]) {
            $held[] = $factory->createSemaphore('a', $limit, $weight);
        }
        self::assertSame([true, true, false, true, false], array_map(fn ($one) => $one->acquire(), $held));
        $held[1]->release();
        self::assertTrue($factory->createSemaphore('a', 5, 3)->acquire(), 'a deploy may change the limit');
    }

    private function stock(): LockFactory
    {
        return new LockFactory(new RedisStore($this->redis));
    }

    private function spawnFactory(string $code): Process
    {
        return $this->spawn('require "Symfony/Component/Lock/autoload.php";
            $factory = new Symfony\Component\Lock\LockFactory(new Redlock\Symfony\LockStore($client));' . $code);
    }
}
