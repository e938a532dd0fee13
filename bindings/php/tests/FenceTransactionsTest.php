<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\{FenceTable, InvalidException};
use Redlock\Tests\Support\{FenceTestCase, Process};

/** How a fenced transaction begins and ends, alone and beside others. */
final class FenceTransactionsTest extends FenceTestCase
{
    /** Takes the lock as if its holder were gone, and adds 1 to the stock. */
    private function nextHolder(string ...$settings): Process
    {
        $this->redis->del('stock:42');
        return $this->spawn(sprintf('$pdo = new PDO(%s); array_map($pdo->exec(...), %s);
            $lock = $client->acquire("stock:42", ttl: 600.0, fence: true);
            (new Redlock\FenceTable($pdo))->transaction($lock, function () use ($pdo) {
                $left = $pdo->query("SELECT quantity FROM stock")->fetchColumn();
                $pdo->exec("UPDATE stock SET quantity = $left + 1");
                echo "read $left";
            });', var_export($this->database->dsn, true), var_export($settings, true)));
    }

    public static function levels(): iterable
    {
        foreach (['READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'] as $level) {
            yield "pgsql, $level" => ['pgsql', "SET default_transaction_isolation = '$level'"];
            yield "mysql, $level" => ['mysql', "SET SESSION TRANSACTION ISOLATION LEVEL $level"];
        }
        yield 'mysql, snapshots' => ['mysql', 'SET innodb_snapshot_isolation = ON'];
    }

    /** @dataProvider levels */
    public function testTheNextHolderWaitsAndThenReadsWhatWasCommitted(string $driver, string $level): void
    {
        $this->open($driver);
        $this->pdo->exec($level);
        $next = $this->fences->transaction($this->lock(), function () use ($level): Process {
            $next = $this->nextHolder($level);
            self::eventually($this->database->isRaising(...));
            $this->pdo->exec('UPDATE stock SET quantity = 10');
            return $next;
        });
        self::assertSame('read 10', $next->output());
        self::assertSame(11, $this->database->quantity());
    }

    public static function boundedWaits(): iterable
    {
        yield 'pgsql' => ['pgsql', "SET lock_timeout = '50ms'", 'lock timeout'];
        yield 'mysql' => ['mysql', 'SET innodb_lock_wait_timeout = 1', 'Lock wait timeout'];
        yield 'sqlite' => ['sqlite', 'PRAGMA busy_timeout = 50', 'database is locked'];
    }

    /** @dataProvider boundedWaits */
    public function testASettingBoundsTheWaitForAFrozenHolder(string $driver, string $setting, string $error): void
    {
        $this->open($driver);
        $output = $this->fences->transaction($this->lock(), fn () => $this->nextHolder($setting)->output());
        self::assertStringContainsString($error, $output);
        self::assertStringNotContainsString('read 1', $output);
    }

    /** @dataProvider servers */
    public function testASettingEndsAFrozenHoldersTransaction(string $driver): void
    {
        $this->open($driver);
        $setting = $driver === 'pgsql' ? 'idle_in_transaction_session_timeout = 50' : 'idle_transaction_timeout = 1';
        $frozen = function () use ($setting, &$output): void {
            $this->pdo->exec('UPDATE stock SET quantity = 10');
            $this->pdo->exec("SET $setting");
            $output = $this->nextHolder()->output();
        };
        self::assertThrows(\PDOException::class, '', fn () => $this->fences->transaction($this->lock(), $frozen));
        self::assertSame('read 1', $output);
        self::assertSame(2, $this->database->quantity());
    }

    /** @dataProvider servers */
    public function testOtherNamesDoNotWait(string $driver): void
    {
        $this->open($driver);
        $other = $this->database->pdo();
        $other->exec($driver === 'pgsql' ? "SET lock_timeout = '1s'" : 'SET innodb_lock_wait_timeout = 1');
        [$one, $rest] = [$this->lock('a'), $this->lock('b', also: range('c', 'k'))];
        // With new rows, and then with rows that exist.
        foreach ([1, 2] as $round) {
            $inner = fn () => (new FenceTable($other))->transaction($rest, fn () => $round);
            self::assertSame($round, $this->fences->transaction($one, $inner));
        }
    }

    public function testHostsCanCreateTheTableAtOnce(): void
    {
        $this->open('pgsql');
        $this->pdo->exec('DROP TABLE redlock_fences');
        $this->pdo->beginTransaction();
        $this->fences->create();
        $other = $this->spawn("(new Redlock\FenceTable(new PDO('{$this->database->dsn}')))->create(); echo 'made';");
        $waiting = 'SELECT count(*) FROM pg_locks WHERE NOT granted';
        self::eventually(fn () => $this->database->admin->query($waiting)->fetchColumn() > 0);
        $this->pdo->commit();
        self::assertSame('made', $other->output());
    }

    /** @dataProvider databases */
    public function testWorkThatThrowsIsRolledBackWithItsFence(string $driver): void
    {
        $this->open($driver);
        $failure = new \Error('declined');
        $work = function () use ($failure): void {
            $this->pdo->exec('UPDATE stock SET quantity = 0');
            throw $failure;
        };
        $lock = $this->lock();
        $thrown = self::assertThrows(\Error::class, '', fn () => $this->fences->transaction($lock, $work));
        self::assertSame([$failure, 1, []], [$thrown, $this->database->quantity(), $this->database->fences()]);
        $this->assertWorks($lock);
    }

    /** @dataProvider databases */
    public function testAFiberThatIsDestroyedInTheWorkIsRolledBack(string $driver): void
    {
        $this->open($driver);
        $lock = $this->lock();
        $work = fn () => [$this->pdo->exec('UPDATE stock SET quantity = 0'), \Fiber::suspend()];
        $fiber = new \Fiber(fn () => $this->fences->transaction($lock, $work));
        $fiber->start();
        unset($fiber);
        $this->assertWorks($lock);
        self::assertSame(1, $this->database->quantity());
    }

    public function testWorkThatWouldRunAfterTheCommitIsToldTheCure(): void
    {
        $this->open('sqlite');
        $lock = $this->lock();
        $run = fn () => $this->fences->transaction($lock, fn () => yield $this->pdo->exec('DELETE FROM stock'));
        self::assertThrows(InvalidException::class, 'iterate over it inside the work', $run);
        $this->assertWorks($lock);
    }

    /** @dataProvider servers */
    public function testABrokenConnectionIsNotTakenForAnOpenTransaction(string $driver): void
    {
        $this->open($driver);
        $lock = $this->lock();
        $end = $driver === 'pgsql' ? 'SELECT pg_terminate_backend(pg_backend_pid())' : 'KILL CONNECTION_ID()';
        $run = fn () => $this->fences->transaction($lock, fn () => $this->pdo->exec($end));
        self::assertThrows(\PDOException::class, '', $run);
        $this->assertNoWork(\PDOException::class, $driver === 'pgsql' ? 'no connection' : 'gone away', $lock);
    }

    public function testAnUnfinishedWriteOnSqliteIsLeftAlone(): void
    {
        $this->open('sqlite');
        $write = $this->pdo->query('UPDATE stock SET quantity = 5 RETURNING quantity');
        $write->fetchColumn();
        $this->assertNoWork(\PDOException::class, 'SQL statements in progress', $this->lock());
        $write->closeCursor();
        self::assertSame(5, $this->database->quantity());
    }

    public function testATransactionThatHasFailedIsStillOpen(): void
    {
        $this->open('pgsql');
        $this->pdo->beginTransaction();
        self::assertThrows(\PDOException::class, 'division by zero', fn () => $this->pdo->exec('SELECT 1 / 0'));
        $this->assertInvalid('already open', $this->lock());
    }

    public function testWorkThatMeetsASerializationFailureIsNotRunAgain(): void
    {
        $this->open('pgsql');
        $this->pdo->exec("SET default_transaction_isolation = 'REPEATABLE READ'");
        $work = function (): void {
            $this->database->admin->exec('UPDATE stock SET quantity = quantity + 1');
            $this->pdo->exec('UPDATE stock SET quantity = 0');
        };
        self::assertThrows(\PDOException::class, '40001', fn () => $this->fences->transaction($this->lock(), $work));
        self::assertSame(2, $this->database->quantity());
    }

    /** @dataProvider databases */
    public function testAnOpenTransactionIsToldTheCureAndLeftAlone(string $driver): void
    {
        $this->open($driver);
        $lock = $this->lock();
        $ways = [
            [$this->pdo->beginTransaction(...), $this->pdo->commit(...)],
            [fn () => $this->pdo->exec('BEGIN'), fn () => $this->pdo->exec('COMMIT')],
        ];
        foreach ($ways as [$begin, $commit]) {
            $before = $this->database->quantity();
            $begin();
            $this->pdo->exec('UPDATE stock SET quantity = quantity + 1');
            $this->assertInvalid('already open, and may have read stale data; call', $lock);
            self::assertSame($before, $this->database->quantity());
            $commit();
            self::assertSame($before + 1, $this->database->quantity());
        }
        $this->fences->transaction($lock, fn () => $this->assertInvalid('acquire them together', $this->lock('b')));
    }

    public function testCreatingDoesNotCommitMySqlsOpenTransaction(): void
    {
        $this->open('mysql');
        $this->pdo->beginTransaction();
        self::assertThrows(InvalidException::class, 'call create() outside it', $this->fences->create(...));
        self::assertTrue($this->pdo->rollBack());
    }

    public static function endings(): iterable
    {
        foreach (self::databases() as [$driver]) {
            yield "$driver, commit()" => [$driver, fn (\PDO $pdo) => $pdo->commit()];
            yield "$driver, rollBack()" => [$driver, fn (\PDO $pdo) => $pdo->rollBack()];
            yield "$driver, COMMIT" => [$driver, fn (\PDO $pdo) => $pdo->exec('COMMIT')];
        }
        yield 'mysql, TRUNCATE' => ['mysql', fn (\PDO $pdo) => $pdo->exec('TRUNCATE stock')];
    }

    /** @dataProvider endings */
    public function testWorkThatEndsTheTransactionIsReported(string $driver, \Closure $end): void
    {
        $this->open($driver);
        $lock = $this->lock();
        $run = fn () => $this->fences->transaction($lock, fn () => $end($this->pdo));
        self::assertThrows(InvalidException::class, 'the work ended the fenced transaction', $run);
        $this->assertWorks($lock);
    }

    /** @dataProvider databases */
    public function testPdosSettingsNeitherHideAFailureNorChange(string $driver): void
    {
        $this->open($driver);
        $this->pdo->setAttribute(\PDO::ATTR_STRINGIFY_FETCHES, true);
        $this->pdo->setAttribute(\PDO::ATTR_CASE, \PDO::CASE_UPPER);
        $this->pdo->setAttribute(\PDO::ATTR_DEFAULT_FETCH_MODE, \PDO::FETCH_OBJ);
        foreach ([\PDO::ERRMODE_SILENT, \PDO::ERRMODE_WARNING] as $mode) {
            $this->pdo->setAttribute(\PDO::ATTR_ERRMODE, $mode);
            $this->fences->create();
            $this->assertRefused($this->staleLock("stale $mode"));
            $lock = $this->lock("lock $mode");
            $modeNow = fn () => $this->pdo->getAttribute(\PDO::ATTR_ERRMODE);
            self::assertSame($mode, $this->fences->transaction($lock, $modeNow));
            $this->pdo->exec('DROP TABLE redlock_fences');
            $this->assertInvalid('no table', $lock);
            self::assertSame($mode, $modeNow());
        }
    }
}
