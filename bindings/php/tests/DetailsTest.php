<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\{Client, HolderState, Key, Kind};
use Redlock\Tests\Support\TestCase;

/** What a lock and an inspection tell, in PHP's own types. */
final class DetailsTest extends TestCase
{
    public function testALockTellsItsWholeKeysWithTheirFences(): void
    {
        $client = new Client("{$this->server->url}?prefix=app:");
        $lock = $client->acquire("b\0\xff", 60.0, fence: true, also: ['a']);
        self::assertEquals([new Key('app:a', $lock->fence()), new Key("app:b\0\xff", $lock->fence())], $lock->keys());
        self::assertSame([['key' => 'c', 'fence' => null]], array_map(
            get_object_vars(...),
            $this->client->acquire('c', 60.0)->keys(),
        ));
    }

    public function testALockTellsItsPresentKind(): void
    {
        $lock = $this->client->acquire('a', 60.0, shared: true);
        self::assertSame(Kind::Shared, $lock->kind());
        $lock->upgrade();
        self::assertSame(Kind::Exclusive, $lock->kind());
    }

    public function testAHolderHasPermitsAndAState(): void
    {
        $this->client->acquire('pdf', 60.0, limit: 4, permits: 3);
        $this->client->acquire('nightly', 60.0, atLeast: 600.0)->release();
        [[$pdf], [$nightly]] = [$this->client->inspect('pdf')->holders, $this->client->inspect('nightly')->holders];
        self::assertSame([3, HolderState::Holding], [$pdf->permits, $pdf->state]);
        self::assertSame([1, HolderState::AtLeast], [$nightly->permits, $nightly->state]);
    }

    public function testAWaiterHasTheSecondsThatItHasWaited(): void
    {
        $this->client->acquire('a', 600.0);
        $began = microtime(true);
        $waiter = $this->spawn('$client->acquire("a", 60.0, wait: INF);');
        $waited = fn () => $this->client->inspect('a')->queue[0]->waited ?? 0.0;
        self::eventually(fn () => $waited() >= 0.1);
        self::assertLessThan(1.0, $waited() - (microtime(true) - $began));
    }
}
