<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\{FenceTable, InvalidException};
use Redlock\Tests\Support\{Database, FenceTestCase, Orm};

/** The table, through Yii's, Laravel's and Doctrine's connections. */
final class FenceFrameworksTest extends FenceTestCase
{
    private ?Orm $orm = null;

    public static function connections(): iterable
    {
        foreach (Orm::NAMES as $framework) {
            foreach (Database::DRIVERS as $driver) {
                yield "$framework, $driver" => [$framework, $driver];
            }
        }
    }

    public static function connectionsThatDefer(): array
    {
        return array_filter(iterator_to_array(self::connections()), fn ($case) => $case[1] !== 'mysql');
    }

    public static function connectionsToServers(): array
    {
        return array_filter(iterator_to_array(self::connections()), fn ($case) => $case[1] !== 'sqlite');
    }

    private function connect(string $framework, string $driver): Orm
    {
        $this->database = Database::fresh($driver);
        $this->database->admin->exec('ALTER TABLE stock RENAME TO app_stock');
        $this->orm = Orm::$framework($this->database);
        $this->fences = new FenceTable($this->orm->connection);
        $this->fences->create();
        return $this->orm;
    }

    protected function tearDown(): void
    {
        $this->orm && ($this->orm->close)();
        $this->orm = null;
        parent::tearDown();
    }

    private function assertFails(string $class, string $message, \Closure $work): void
    {
        self::assertThrows($class, $message, fn () => $this->fences->transaction($this->lock('failing'), $work));
    }

    /** The framework and the database agree again that no transaction is open. */
    private function assertUsable(): void
    {
        $before = $this->database->quantity('app_stock');
        $this->fences->transaction($this->lock('next'), $this->orm->addOne);
        ($this->orm->transaction)($this->orm->addOne);
        self::assertSame($before + 2, $this->database->quantity('app_stock'));
    }

    /** @dataProvider connections */
    public function testModelsAndNestedTransactionsWorkInside(string $framework, string $driver): void
    {
        $orm = $this->connect($framework, $driver);
        $lock = $this->lock();
        $this->fences->transaction($lock, function () use ($orm): void {
            ($orm->addOne)();
            ($orm->transaction)($orm->addOne);
            $undone = fn () => [($orm->addOne)(), ($orm->execute)('INSERT INTO app_stock VALUES (42, 0)')];
            self::assertThrows(\Exception::class, 'SQLSTATE[23', fn () => ($orm->transaction)($undone));
            self::assertSame(1, $this->database->quantity('app_stock'));
        });
        self::assertSame(3, $this->database->quantity('app_stock'));
        self::assertSame([hash('sha256', 'stock:42') => $lock->fence()], $this->database->fences());
    }

    /** @dataProvider connections */
    public function testAStaleLockAnOpenTransactionOrNoTableStartsNoWork(string $framework, string $driver): void
    {
        $orm = $this->connect($framework, $driver);
        $this->assertRefused($this->staleLock());
        ($orm->transaction)(fn () => [$this->assertInvalid('already open', $this->lock('a')), ($orm->addOne)()]);
        self::assertSame(2, $this->database->quantity('app_stock'));
        ($orm->execute)('DROP TABLE redlock_fences');
        $this->assertInvalid('no table', $this->lock('b'));
        $this->fences->create();
        $this->assertUsable();
    }

    /** @dataProvider connections */
    public function testATransactionBegunBehindTheFrameworkIsLeftAlone(string $framework, string $driver): void
    {
        $orm = $this->connect($framework, $driver);
        ($orm->execute)('BEGIN');
        $this->assertInvalid('already open', $this->lock());
        ($orm->execute)('COMMIT');
        $this->assertUsable();
    }

    /** @dataProvider connections */
    public function testANestedTransactionThatIsLeftOpenRollsEverythingBack(string $framework, string $driver): void
    {
        $orm = $this->connect($framework, $driver);
        $work = fn () => [($orm->addOne)(), $orm->connection->beginTransaction(), ($orm->addOne)()];
        $this->assertFails(InvalidException::class, 'left a nested one open', $work);
        self::assertSame(1, $this->database->quantity('app_stock'));
        $this->assertUsable();
    }

    /** @dataProvider connections */
    public function testWorkThatCommitsBehindTheFrameworkIsReported(string $framework, string $driver): void
    {
        $orm = $this->connect($framework, $driver);
        $sql = $driver === 'mysql' ? 'CREATE TABLE orders (item INTEGER)' : 'COMMIT';
        $this->assertFails(InvalidException::class, 'the work ended', fn () => ($orm->execute)($sql));
        $this->assertUsable();
    }

    /** @dataProvider connectionsThatDefer */
    public function testACommitThatFailsIsReportedAndLeavesNothingOpen(string $framework, string $driver): void
    {
        $orm = $this->connect($framework, $driver);
        $driver === 'sqlite' && ($orm->execute)('PRAGMA foreign_keys = ON');
        ($orm->execute)('CREATE TABLE orders (item INTEGER REFERENCES app_stock DEFERRABLE INITIALLY DEFERRED)');
        $work = fn () => [($orm->addOne)(), ($orm->execute)('INSERT INTO orders VALUES (7)')];
        $this->assertFails(\Exception::class, 'foreign key', $work);
        self::assertSame(1, $this->database->quantity('app_stock'));
        $this->assertUsable();
    }

    /** @dataProvider connectionsToServers */
    public function testTheFrameworkReconnectsAfterTheServerEndedATransaction(string $framework, string $driver): void
    {
        $orm = $this->connect($framework, $driver);
        $end = $driver === 'pgsql' ? 'SELECT pg_terminate_backend(pg_backend_pid())' : 'KILL CONNECTION_ID()';
        $this->assertFails(\Exception::class, 'connection', fn () => [($orm->addOne)(), ($orm->execute)($end)]);
        self::assertSame(1, $this->database->quantity('app_stock'));
        $this->assertUsable();
    }

    /** @dataProvider connectionsToServers */
    public function testWorkThatHidesALostConnectionDoesNotSucceed(string $framework, string $driver): void
    {
        $orm = $this->connect($framework, $driver);
        $end = $driver === 'pgsql' ? 'SELECT pg_terminate_backend(pg_backend_pid())' : 'KILL CONNECTION_ID()';
        $nested = fn () => ($orm->transaction)(fn () => ($orm->execute)($end));
        $work = function () use ($orm, $nested, &$hidden): void {
            $hidden = self::assertThrows(\Exception::class, '', $nested);
            ($orm->addOne)();
        };
        $this->assertFails(\Exception::class, '', $work);
        self::assertInstanceOf(\Exception::class, $hidden);
    }

    public function testYiisQueryCacheDoesNotAdmitAStaleHolder(): void
    {
        $this->connect('yii2', 'mysql')->connection->cache(function (): void {
            $stale = $this->lock();
            $this->assertWorks($stale);
            $this->redis->del('stock:42');
            $this->assertWorks($this->lock());
            $this->assertRefused($stale);
        });
    }

    public function testLaravelRunsItsCallbacksAfterTheCommit(): void
    {
        $orm = $this->connect('laravel', 'sqlite');
        $this->fences->transaction($this->lock(), function () use ($orm, &$seen): void {
            $orm->connection->afterCommit(function () use (&$seen): void {
                $seen = $this->database->quantity('app_stock');
            });
            ($orm->addOne)();
        });
        self::assertSame(2, $seen);
    }

    public function testLaravelCanPretendToCreateTheTable(): void
    {
        $orm = $this->connect('laravel', 'sqlite');
        ($orm->execute)('DROP TABLE redlock_fences');
        self::assertStringStartsWith('CREATE TABLE', $orm->connection->pretend($this->fences->create(...))[0]['query']);
        $this->assertInvalid('no table', $this->lock());
    }

    public function testDoctrineWithoutPdoIsToldTheCure(): void
    {
        $this->fences = new FenceTable(Orm::doctrine(Database::fresh('sqlite'), 'sqlite3')->connection);
        $this->assertInvalid("set Doctrine's driver to", $this->lock());
    }
}
