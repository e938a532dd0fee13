<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\{Client, InvalidException};
use Redlock\Tests\Support\{Fpm, Manual, Yii2TestCase};
use Redlock\Yii2\{LockHelper, Mutex};
use yii\base\InvalidConfigException;
use yii\redis\Mutex as OldMutex;

final class Yii2MutexTest extends Yii2TestCase
{
    private const KEY = 'f341c5f5633a613096ef0fc473e01ef4db5d1';

    public function testItHasThePropertiesAndDefaultsOfTheOldMutex(): void
    {
        $old = get_object_vars(self::old(['autoRelease' => true]));
        self::assertEquals($old, array_intersect_key(get_object_vars(new Mutex()), $old));
        self::assertInstanceOf(\yii\mutex\Mutex::class, new Mutex());
    }

    /**
     * @testWith ["order:42", "f341c5f5633a613096ef0fc473e01ef4db5d1"]
     *           ["a/b", "f341cad0aa3791602632e1ea136ac77403b31"]
     *           ["订单", "f341ce376f867e309a83d4e11ef8d041824cf"]
     *           [42, "f341cbcb506a1c6bf23b0071654184e640423"]
     */
    public function testOldAndNewHostsExcludeEachOther(string|int $name, string $key): void
    {
        foreach ([[self::old(), new Mutex()], [new Mutex(), self::old()]] as [$holder, $other]) {
            self::assertTrue($holder->acquire($name));
            self::assertSame([$key], $this->redis->keys('*'));
            $this->assertTtl(30_000, $key);
            self::assertSame([false, false], [$other->acquire($name), $other->release($name)]);
            self::assertSame([true, false], [$holder->release($name), $holder->release($name)]);
        }
    }

    public function testAWaiterFollowsAnOldHost(): void
    {
        $old = self::old(['keyPrefix' => 'p:']);
        $old->acquire('order:42');
        $waiter = $this->spawn(self::APP . 'echo (new Redlock\Yii2\Mutex(["keyPrefix" => "p:"]))
            ->acquire("order:42", 30);');
        $this->awaitWaiters('p:' . substr(self::KEY, 5), 1);
        $old->release('order:42');
        self::assertSame('1', $waiter->output());
    }

    public function testASecondAcquireIsFalseWithoutWaiting(): void
    {
        $mutex = new Mutex(['expire' => 5]);
        self::assertSame([true, false], [$mutex->acquire('a'), $mutex->acquire('a', 60)]);
        self::assertTrue($mutex->isAcquired('a'));
    }

    public function testATimeoutOfOneLastsASecond(): void
    {
        (new Mutex())->acquire('a');
        $start = microtime(true);
        self::assertFalse((new Mutex())->acquire('a', 1));
        self::assertSame(1, (int) (microtime(true) - $start));
    }

    public function testAFailedTryDoesNotSleep(): void
    {
        (new Mutex())->acquire('a');
        $mutex = new Mutex(['retryDelay' => 20_000]);
        $start = time();
        self::assertSame([false, false], [$mutex->acquire('a'), $mutex->acquire('a', -1)]);
        self::assertLessThan(20, time() - $start);
    }

    public function testALockExpiresAndCanBeAcquiredAgain(): void
    {
        $mutex = new Mutex(['expire' => '0.3']);
        $mutex->acquire('other');
        $mutex->acquire('order:42');
        $this->awaitExpiry(self::KEY);
        self::assertSame([false, null], [$mutex->isAcquired('order:42'), $mutex->getLock('order:42')]);
        self::assertFalse($mutex->release('other'));
        $mutex->expire = 60;
        self::assertSame([true, true], [$mutex->acquire('order:42'), $mutex->release('order:42')]);
    }

    public function testATimeWithAUnitIsRefusedAndNotReadAsSeconds(): void
    {
        $mutex = new Mutex();
        $mutex->expire = '5m';
        self::assertThrows(InvalidException::class, 'expire is "5m"', fn () => $mutex->acquire('a'));
        $mutex->expire = '300';
        self::assertThrows(InvalidException::class, 'timeout is "1m"', fn () => $mutex->acquire('a', '1m'));
        self::assertSame([true, true], [$mutex->acquire('a', '1'), $mutex->acquire('b', null)]);
    }

    /**
     * @testWith [{"expire": 0}, "ttl"]
     *           [{"expire": "5m"}, "expire is \"5m\""]
     *           [{"maxHold": 1}, "max hold"]
     *           [{"url": "redis://:hunter2@host?tmeout=1s"}, "tmeout"]
     */
    public function testABadSettingIsRefusedWhenTheMutexIsMade(array $config, string $cause): void
    {
        self::assertThrows(InvalidConfigException::class, $cause, fn () => new Mutex($config));
    }

    public function testASettingThatChangesAppliesToTheNextAcquireAndLocksAreReleasedWhereTheyWereTaken(): void
    {
        $third = clone \Yii::$app->redis;
        $third->database = 3;
        $changes = [
            [['redis' => $third], ['redis' => $third]],
            [['url' => "{$this->server->url}/3"], ['redis' => $third]],
            [['keyPrefix' => 'other:'], ['keyPrefix' => 'other:']],
        ];
        foreach ($changes as [$change, $same]) {
            $mutex = new Mutex();
            $mutex->acquire('before');
            \Yii::configure($mutex, $change);
            self::assertSame([true, false], [$mutex->acquire('after'), self::old($same)->acquire('after')]);
            self::assertSame([true, true], [$mutex->release('before'), $mutex->release('after')]);
            self::assertSame([], $this->redis->info('keyspace'));
        }
    }

    public function testNamesAreExact(): void
    {
        $mutex = new Mutex();
        $names = ['1', '01', '1.0', 1, '', "\xff", "\xfe", ['a', 1]];
        self::assertNotContains(false, array_map($mutex->acquire(...), $names));
        while ($names !== []) {
            self::assertSame(count($names), $this->redis->dbSize());
            self::assertNotContains(false, array_map($mutex->isAcquired(...), $names));
            self::assertTrue($mutex->release(array_pop($names)));
        }
    }

    public function testItExposesTheLockAndRenewsWhenTold(): void
    {
        $mutex = new Mutex(['expire' => 1, 'renew' => true, 'fence' => true]);
        $mutex->acquire('order:42');
        usleep(1_100_000);
        $lock = $mutex->getLock('order:42');
        self::assertGreaterThan(0, $lock->fence());
        $lock->extend(100.0);
        $this->assertTtl(100_000, self::KEY);
        $lock->release();
        self::assertSame([false, false], [$mutex->isAcquired('order:42'), $mutex->release('order:42')]);
    }

    public function testReleaseAllHonoursAutoRelease(): void
    {
        [$auto, $manual] = [new Mutex(), new Mutex(['autoRelease' => false])];
        $auto->acquire('a');
        $manual->acquire('order:42');
        Client::releaseAll();
        self::assertSame([[self::KEY], false], [$this->redis->keys('*'), $auto->isAcquired('a')]);
        self::assertSame([true, true], [$auto->acquire('a'), $manual->release('order:42')]);
    }

    public function testWithoutAutoReleaseALockOutlivesTheRequestButIsNotRenewed(): void
    {
        $fpm = new Fpm(Manual::blocks('php.md', 'ini')[1], $this->server->url);
        self::assertSame('11', $fpm->get($fpm->page('register_shutdown_function(fn () => exit);' . self::APP . '
            echo (new Redlock\Yii2\Mutex(["renew" => true]))->acquire("auto");
            echo (new Redlock\Yii2\Mutex(["autoRelease" => false, "renew" => true, "expire" => 1.5]))
                ->acquire("order:42");
        ')));
        self::assertSame([self::KEY], $this->redis->keys('*'));
        $this->awaitExpiry(self::KEY);
    }

    public function testAForkedChildLeavesItsParentsLock(): void
    {
        $output = $this->spawn(self::APP . '$mutex = new Redlock\Yii2\Mutex();
            $mutex->acquire("a");
            $mutex->acquire("b");
            if (pcntl_fork() === 0) {
                exit(json_encode([$mutex->isAcquired("a"), $mutex->acquire("a"), $mutex->release("a")]));
            }
            pcntl_wait($status);
            echo json_encode([$mutex->release("a"), $mutex->release("b")]);')->output();
        self::assertSame('[false,false,false][true,true]', $output);
    }

    public function testFibersThatNoLoopRunsShareItsLocks(): void
    {
        $mutex = new Mutex();
        ($fiber = new \Fiber(fn () => \Fiber::suspend($mutex->acquire('a'))))->start();
        self::assertSame([true, true, 0], [$mutex->isAcquired('a'), $mutex->release('a'), $this->redis->dbSize()]);
    }

    public function testASubclassWrittenForTheOldMutexWorks(): void
    {
        $mutex = new class extends Mutex {
            public $expire = 60;

            protected function calculateKey($name)
            {
                return "own:$name";
            }
        };
        $mutex->acquire('a');
        $this->assertTtl(60_000, 'own:a');
    }

    public function testAJobThatRefersToItCanBeDumpedAndSerialized(): void
    {
        [$mutex, $helper] = [new Mutex(['expire' => 60]), new LockHelper()];
        self::assertSame([true, true], [$mutex->acquire('a'), $helper->setLock('k', 't', 60)]);
        $dump = \yii\helpers\VarDumper::dumpAsString([$mutex, $helper]);
        self::assertStringNotContainsString($mutex->getLock('a')->token(), $dump);

        [$copy, $helper] = unserialize(serialize([$mutex, $helper]));
        self::assertSame([false, false, true], [$copy->isAcquired('a'), $copy->acquire('a'), $mutex->release('a')]);
        self::assertSame([true, true], [$copy->acquire('order:42'), $helper->unLock('k', 't')]);
        $this->assertTtl(60_000, self::KEY);
    }

    private static function old(array $config = []): OldMutex
    {
        return new OldMutex($config + ['autoRelease' => false]);
    }
}
