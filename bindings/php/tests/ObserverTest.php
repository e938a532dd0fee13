<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\{Client, Event, EventKind, LostException};
use Redlock\Tests\Support\TestCase;

final class ObserverTest extends TestCase
{
    /** @var list<Event> */
    private array $events = [];

    protected function setUp(): void
    {
        parent::setUp();
        Client::observe(fn (Event $event) => $this->events[] = $event);
    }

    protected function tearDown(): void
    {
        Client::observe(null);
        parent::tearDown();
    }

    public function testItHearsOfEachLockWithItsLabelAndTimeAndNoToken(): void
    {
        $lock = $this->client->acquire('a', 60.0, token: 'hunter2', label: 'job');
        self::assertSame(['acquired a job'], $this->heard());
        $this->client->acquire('a', 60.0, wait: 0.1);
        $lock->release();
        $later = (new Client("{$this->server->url}?prefix=observed:"))->acquire('b', 60.0);
        $this->redis->del('observed:b');
        self::assertThrows(LostException::class, '"b"', $later->check(...));
        self::assertSame(['acquired a job', 'busy a', 'released a job', 'acquired b', 'lost b'], $this->heard());
        self::assertEqualsWithDelta([30, 30], [$this->events[1]->duration, $this->events[2]->duration], 29.95);
        self::assertSame([null, true], [$this->events[0]->reason, is_string($this->events[4]->reason)]);
        self::assertStringNotContainsString('hunter2', print_r($this->events, true));
    }

    public function testItHearsOfReleaseAllAndNothingOnceItIsRemoved(): void
    {
        $this->client->acquire('a', 60.0);
        Client::releaseAll();
        self::assertSame(['acquired a', 'released a'], $this->heard());
        Client::observe(null);
        $this->client->acquire('a', 60.0);
        self::assertCount(2, $this->events);
    }

    public function testItsExceptionUndoesAnAcquire(): void
    {
        Client::observe(fn (Event $event) => $event->kind === EventKind::Acquired && throw new \DomainException('log'));
        foreach ([0.0, 5.0] as $wait) {
            self::assertThrows(\DomainException::class, 'log', fn () => $this->client->acquire('a', 60.0, $wait));
            self::assertSame(0, $this->redis->exists('a'));
        }
    }

    public function testItMayTakeLocksAndDelaysNoRenewal(): void
    {
        $before = $this->client->counters()->renewed;
        Client::observe(fn () => $this->client->synchronized('log', function () use ($before): void {
            self::eventually(fn () => $this->client->counters()->renewed >= $before + 4);
        }, 60.0));
        self::assertTrue($this->client->acquire('a', 1.5, renew: true)->isHeld());
    }

    public function testALossInTheBackgroundIsHeardByShutdown(): void
    {
        $output = $this->spawn('$client->acquire("a", 1.5, renew: true);
            $client->forceRelease("a");
            $client::observe(fn ($event) => print $event->kind->value);
            while ($client->counters()->lost === 0) usleep(2000);')->output();
        self::assertSame('lost', $output);
    }

    /** @return list<string> */
    private function heard(): array
    {
        return array_map(fn (Event $event) => trim("{$event->kind->value} $event->name $event->label"), $this->events);
    }
}
