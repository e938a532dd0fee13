<?php

declare(strict_types=1);

namespace Redlock\Tests\Support;

use Redlock\{FenceTable, InvalidException, Lock, LockInterface, LostException};

/** Adds a database with a table of fences. */
abstract class FenceTestCase extends TestCase
{
    protected Database $database;
    protected \PDO $pdo;
    protected FenceTable $fences;

    public static function databases(): iterable
    {
        foreach (Database::DRIVERS as $driver) {
            yield $driver => [$driver];
        }
    }

    public static function servers(): array
    {
        return ['pgsql' => ['pgsql'], 'mysql' => ['mysql']];
    }

    protected function open(string $driver): void
    {
        $this->database = Database::fresh($driver);
        $this->pdo = $this->database->pdo();
        $this->fences = new FenceTable($this->pdo);
        $this->fences->create();
    }

    /** PHPUnit keeps each test to the end, and a server takes only so many connections. */
    protected function tearDown(): void
    {
        unset($this->pdo, $this->fences);
        gc_collect_cycles();
        parent::tearDown();
    }

    protected function lock(string $name = 'stock:42', mixed ...$options): Lock
    {
        return $this->client->acquire($name, ...$options + ['ttl' => 600.0, 'fence' => true]);
    }

    /** A lock that is valid by its own clock, though Redis forgot it and a later holder has committed. */
    protected function staleLock(string $name = 'stock:42'): Lock
    {
        $stale = $this->lock($name);
        $this->redis->del($name);
        $later = $this->lock($name);
        $this->fences->transaction($later, fn () => null);
        $later->release();
        return $stale;
    }

    protected function assertRefused(LockInterface $lock, ?int $fence = null): \Throwable
    {
        return $this->assertNoWork(LostException::class, 'a later holder has committed', $lock, $fence);
    }

    protected function assertInvalid(string $message, LockInterface $lock, ?int $fence = null): void
    {
        $this->assertNoWork(InvalidException::class, $message, $lock, $fence);
    }

    protected function assertNoWork(string $class, string $message, LockInterface $lock, ?int $fence = null): \Throwable
    {
        $work = fn () => self::fail('the work ran');
        return self::assertThrows($class, $message, fn () => $this->fences->transaction($lock, $work, $fence));
    }

    protected function assertWorks(LockInterface $lock, ?int $fence = null): void
    {
        self::assertSame('done', $this->fences->transaction($lock, fn () => 'done', $fence));
    }
}
