<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\{Client, Holder, InvalidException, LostException};
use Redlock\Tests\Support\TestCase;

final class KindsTest extends TestCase
{
    public function testSeveralNamesAreTakenAllOrNone(): void
    {
        $blocker = $this->client->acquire('b', 10.0);
        self::assertNull($this->client->acquire('a', 10.0, also: ['b', 7]));
        self::assertSame(0, $this->redis->exists('a', '7'));
        $blocker->release();
        $held = $this->client->synchronized('a', fn () => $this->redis->exists('a', 'b', '7'), 10.0, also: ['b', 7]);
        self::assertSame([3, 0], [$held, $this->redis->exists('a', 'b', '7')]);
    }

    public function testForceReleaseOfAHolderLeavesEveryOtherAlone(): void
    {
        $other = $this->spawn('$client->acquire("a", 100, shared: true); echo "held\n"; fgets(STDIN);');
        self::assertSame('held', $other->line());
        [$holder] = $this->client->inspect('a')->holders;
        self::assertSame([null, null], [$holder->label, $holder->held]);
        $own = $this->client->acquire('a', 100.0, shared: true);
        $force = fn (Holder $holder) => $this->client->forceRelease('a', holder: $holder);
        self::assertSame([false, true, false], array_map($force, [new Holder('far', 1, 0.0), $holder, $holder]));
        $own->check();
        self::assertCount(1, $this->client->inspect('a')->holders);
        $both = fn () => $this->client->forceRelease('a', true, $holder);
        self::assertThrows(InvalidException::class, 'foreign', $both);
    }

    public function testCountersAreSharedByClientsWithOneUrl(): void
    {
        $client = new Client("{$this->server->url}?prefix=counted:");
        $lock = $client->acquire('a', 10.0, also: ['b']);
        $client->acquire('c', 10.0);
        $client->acquire('d', 10.0);
        $client->acquire('a', 10.0);
        $client->acquire('a', 10.0, wait: 0.3);
        $this->redis->del('counted:a');
        self::assertThrows(LostException::class, '"a"', $lock->check(...));
        $counters = (array) (new Client("{$this->server->url}?prefix=counted:"))->counters();
        self::assertEqualsWithDelta(15, array_pop($counters), 14.99);
        self::assertSame(['acquired' => 3, 'busy' => 2, 'lost' => 1, 'renewed' => 0, 'errors' => 0], $counters);
    }
}
