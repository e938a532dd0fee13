<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\{Client, LostException};
use Redlock\Tests\Support\TestCase;

final class LeaseTest extends TestCase
{
    public function testAMaxHoldOfInfinityRenewsWithoutEnd(): void
    {
        $before = $this->client->counters()->renewed;
        $lock = $this->client->acquire('a', 1.5, maxHold: INF);
        self::eventually(fn () => $this->client->counters()->renewed > $before);
        self::assertTrue($lock->isHeld());
    }

    public function testDroppingTheObjectKeepsTheLock(): void
    {
        self::assertTrue((bool) $this->client->acquire('a', 60.0));
        gc_collect_cycles();
        for ($cycle = 0; $cycle < 200; $cycle++) {
            $this->client->acquire('other', 10.0)->release();
        }
        self::assertSame(1, $this->redis->exists('a'));
    }

    public function testReleaseAllFreesEveryLockThatIsNotDetached(): void
    {
        $kept = $this->client->acquire('kept', 60.0, renew: true);
        (new Client("{$this->server->url}/0"))->acquire('dropped', 60.0, renew: true);
        $this->client->acquire('detached', 60.0)->detach();
        Client::releaseAll();
        self::assertSame([['detached'], false], [$this->redis->keys('*'), $kept->isHeld()]);
        $kept->release();
        self::assertNotNull($this->client->acquire('kept', 60.0));
    }

    public function testALongLoopLeavesMemoryFlat(): void
    {
        $round = function (): int {
            for ($cycle = 0; $cycle < 500; $cycle++) {
                $lock = $this->client->acquire('a', 10.0, wait: 1.0, fence: true);
                $this->client->acquire('a', 10.0);
                $this->client->inspect($lock->name());
                $this->client->adopt('a', $lock->token())->detach();
                $lock->release();
            }
            return memory_get_usage();
        };
        $before = $round();
        self::assertLessThan(20_000, $round() - $before);
    }

    public function testAForkedChildNeverReleasesOrRenewsItsParentsLock(): void
    {
        $parent = $this->spawn(<<<'PHP'
            $lock = $client->acquire('parent', 1.0, renew: true);
            if (pcntl_fork() === 0) {
                try {
                    $lock->release();
                } catch (Redlock\LostException) {
                    echo json_encode([$lock->isHeld(), $client->acquire('parent', 1), !!$client->acquire('child', 60)]);
                }
                exit;
            }
            pcntl_wait($status);
            if (pcntl_fork() === 0) {
                Redlock\Client::releaseAll();
                $client->acquire('survivor', 1.0, renew: true);
                echo "\n";
                exit(fgets(STDIN));
            }
            for ($renewed = $client->counters()->renewed; $client->counters()->renewed === $renewed; usleep(5000)) {
                $lock->check();
            }
            echo "\n";
            sleep(30);
            PHP);
        self::assertSame(['[false,null,true]', ''], [$parent->line(), $parent->line()]);
        self::assertSame([1, 0], [$this->redis->exists('parent'), $this->redis->exists('child')]);

        $parent->signal(SIGKILL);
        $this->awaitExpiry('parent');
        self::assertSame(1, $this->redis->exists('survivor'));
        $parent->proceed();
        self::assertSame("\n", $parent->output());
    }
}
