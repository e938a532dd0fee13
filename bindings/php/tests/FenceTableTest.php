<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\{Client, FenceTable, LockInterface, LostException};
use Redlock\Tests\Support\FenceTestCase;

/** Which locks the table admits, and which rows it keeps for them. */
final class FenceTableTest extends FenceTestCase
{
    /** @dataProvider databases */
    public function testTheWorkIsCommittedWithItsFence(string $driver): void
    {
        $this->open($driver);
        $lock = $this->lock();
        foreach ([2, 3] as $expected) {
            $add = fn () => $this->pdo->exec('UPDATE stock SET quantity = quantity + 1');
            self::assertSame(1, $this->fences->transaction($lock, $add));
            self::assertSame($expected, $this->database->quantity());
        }
        $this->fences->create();
        self::assertSame([hash('sha256', 'stock:42') => $lock->fence()], $this->database->fences());
    }

    /** @dataProvider databases */
    public function testAHolderIsRefusedOnceALaterOneHasCommitted(string $driver): void
    {
        $this->open($driver);
        $stale = $this->staleLock();
        $before = $this->database->fences();
        $this->assertRefused($stale);
        self::assertTrue($stale->isHeld());
        self::assertFalse($this->pdo->inTransaction());
        self::assertSame($before, $this->database->fences());
    }

    /** @dataProvider databases */
    public function testARefusalShowsThatTheClockWentBack(string $driver): void
    {
        $this->open($driver);
        $digest = hash('sha256', 'stock:42');
        $this->pdo->exec("INSERT INTO redlock_fences VALUES ('$digest', 4102444800000000, 0)");
        $lock = $this->lock();
        $time = gmdate('Y-m-d H:i:s', intdiv($lock->fence(), 1_000_000));
        self::assertStringMatchesFormat(
            "lock \"stock:42\" is lost: its fence is {$lock->fence()} ($time UTC), %s "
            . "4102444800000000 (2100-01-01 00:00:00 UTC)%sclock has gone back%s $digest",
            $this->assertRefused($lock)->getMessage(),
        );
    }

    /** @dataProvider databases */
    public function testARowBelongsToTheWholeKey(string $driver): void
    {
        $this->open($driver);
        $stale = (new Client("{$this->server->url}?prefix=shop:"))->acquire('order:42', ttl: 600.0, fence: true);
        $this->redis->del('shop:order:42');
        $this->assertWorks($this->lock('order:42'));
        $this->assertWorks($stale);
        $this->assertWorks($this->lock('shop:order:42'));
        $this->assertRefused($stale);
    }

    /** @dataProvider databases */
    public function testAnyNameHasARowOfItsOwn(string $driver): void
    {
        $this->open($driver);
        $long = str_repeat('é', 500);
        $names = ["'); DROP TABLE stock; --", "\0\xff\n\e[2J", '? :a $1 %s', 'a', 'A', 'a ', "{$long}1", "{$long}2"];
        foreach ($names as $name) {
            $message = $this->assertRefused($this->staleLock($name))->getMessage();
            self::assertMatchesRegularExpression('/\A[^\0-\x1f]{1,600}\z/u', $message);
        }
        $digests = array_map(fn ($name) => hash('sha256', $name), $names);
        self::assertEqualsCanonicalizing($digests, array_keys($this->database->fences()));
    }

    /** @dataProvider databases */
    public function testSeveralNamesAreRaisedAllOrNone(string $driver): void
    {
        $this->open($driver);
        $many = $this->lock('0', also: array_map(strval(...), range(1, 999)));
        $this->assertWorks($many);
        self::assertSame([$many->fence() => 1000], array_count_values($this->database->fences()));

        $stale = $this->lock('c', also: ['a', 'b']);
        $this->redis->del('b');
        $this->assertWorks($this->lock('b'));
        self::assertStringStartsWith('lock "b"', $this->assertRefused($stale)->getMessage());
        self::assertCount(1001, $this->database->fences());
    }

    /** @dataProvider databases */
    public function testAnOuterHandleWorksAfterAnInnerOneGotAHigherFence(string $driver): void
    {
        $this->open($driver);
        $outer = $this->lock('a', owner: 'me');
        $first = $outer->fence();
        $this->assertWorks($outer);
        $inner = $this->lock('a', owner: 'me', also: ['b']);
        self::assertGreaterThan($first, $inner->fence());
        $this->assertWorks($inner);
        $this->assertWorks($outer);
        $inner->release();
        $this->assertWorks($outer);
    }

    /** @dataProvider databases */
    public function testAnAdoptedLockUsesTheFenceThatCameWithIt(string $driver): void
    {
        $this->open($driver);
        $given = $this->lock();
        $given->detach();
        $adopted = $this->client->adopt('stock:42', $given->token());
        $this->assertInvalid('pass the fence that came with it', $adopted);
        $this->assertInvalid('cannot have the fence 0', $adopted, 0);
        $this->assertInvalid('over a day ahead', $adopted, $given->fence() * 1000);
        $this->assertWorks($adopted, $given->fence());
        $this->redis->del('stock:42');
        $this->assertWorks($this->lock());
        $this->assertRefused($adopted, $given->fence());
    }

    public function testALockThatCannotBeFencedIsToldTheCure(): void
    {
        $this->open('sqlite');
        $this->assertInvalid('acquire it with `fence: true`', $this->lock('plain', fence: false));
        $this->assertInvalid('only for an adopted lock', $this->lock('fenced'), 7);
        $this->assertInvalid('upgrade() it', $this->lock('semaphore', limit: 2));
        $this->assertInvalid('implement Redlock\KeyedLockInterface', $this->createStub(LockInterface::class));
        self::assertSame([], $this->database->fences());
    }

    public function testAShareWorksOnlyWhileItIsUpgraded(): void
    {
        $this->open('sqlite');
        $lock = $this->lock(shared: true);
        $this->assertInvalid('upgrade() it', $lock);
        $lock->upgrade();
        $this->assertWorks($lock);
        $lock->downgrade();
        $this->assertInvalid('upgrade() it', $lock);
    }

    /** @dataProvider databases */
    public function testAMissingTableIsToldTheCure(string $driver): void
    {
        $this->open($driver);
        $this->pdo->exec('DROP TABLE redlock_fences');
        $lock = $this->lock();
        $this->assertInvalid('call FenceTable::create()', $lock);
        $this->fences->create();
        $this->assertWorks($lock);
    }

    public function testAColumnThatCutsTheFenceShortAdmitsNobody(): void
    {
        $this->open('mysql');
        $this->pdo->exec("ALTER TABLE redlock_fences MODIFY fence INT; SET sql_mode = ''");
        $this->assertInvalid('did not keep the fence', $this->lock());
    }

    public function testAReleasedLockStartsNoWork(): void
    {
        $this->open('sqlite');
        $lock = $this->lock();
        $lock->release();
        $this->assertNoWork(LostException::class, 'released', $lock);
    }

    /** @dataProvider databases */
    public function testAHolderThatPausesUntilItsRowIsPrunedStartsNoWork(string $driver): void
    {
        $this->open($driver);
        $lock = $this->lock();
        $pausing = new class ($this->database->dsn) extends \PDO {
            public ?\Closure $beforeRaise = null;

            public function exec(string $statement): int|false
            {
                str_starts_with($statement, 'INSERT') && ($this->beforeRaise)();
                return parent::exec($statement);
            }
        };
        $pausing->beforeRaise = function () use ($lock): void {
            $this->redis->del('stock:42');
            (new FenceTable($this->pdo))->transaction($this->lock(), fn () => null);
            self::assertThrows(LostException::class, '', $lock->check(...));
            $this->pdo->exec('DELETE FROM redlock_fences');
        };
        $this->fences = new FenceTable($pausing);
        $this->assertNoWork(LostException::class, 'stock:42', $lock);
        self::assertSame([], $this->database->fences());
    }
}
