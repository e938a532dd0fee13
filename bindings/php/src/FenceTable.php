<?php

declare(strict_types=1);

namespace Redlock;

use Doctrine\DBAL\Connection as DoctrineConnection;
use Illuminate\Database\Connection as LaravelConnection;
use Redlock\Internal\Fences\Connection;
use Redlock\Internal\Fences\Dialect;
use Redlock\Internal\Fences\Doctrine;
use Redlock\Internal\Fences\Laravel;
use Redlock\Internal\Fences\Plain;
use Redlock\Internal\Fences\Raise;
use Redlock\Internal\Fences\Yii2;
use yii\db\Connection as YiiConnection;

/**
 * Keeps a stale holder out of PostgreSQL, MySQL, MariaDB or SQLite, by the table
 * redlock_fences. Holders in other languages use the same table.
 */
final class FenceTable
{
    private const TRIES = 10;

    private readonly Connection $connection;

    /** In a framework, give its connection, so that it knows of the transaction. This sends nothing. */
    public function __construct(\PDO|YiiConnection|LaravelConnection|DoctrineConnection $connection)
    {
        $this->connection = match (true) {
            $connection instanceof \PDO => new Plain($connection),
            $connection instanceof YiiConnection => new Yii2($connection),
            $connection instanceof LaravelConnection => new Laravel($connection),
            default => new Doctrine($connection),
        };
    }

    /**
     * Creates the table, unless it exists.
     *
     * @throws InvalidException In an open transaction on MySQL, which it would commit.
     */
    public function create(): void
    {
        $dialect = $this->connection->dialect();
        if ($dialect === Dialect::MySql && $this->connection->isOpen()) {
            throw new InvalidException(
                'creating redlock_fences would make MySQL commit the open transaction; call create() outside it'
            );
        }
        $this->connection->define($dialect->create());
    }

    /**
     * Begins a transaction, raises the lock's fence, runs the work and commits. Only what is read
     * inside the work is protected. The work runs at most once, and is rolled back if it throws.
     *
     * @template T
     * @param callable(): T $work
     * @param int|null $fence For an adopted lock, the fence that came with its token.
     * @return T
     * @throws LostException A later holder has committed, or the lock is lost. The work has not run.
     * @throws InvalidException
     */
    public function transaction(LockInterface $lock, callable $work, ?int $fence = null): mixed
    {
        $lock->assertHeld();
        $raise = Raise::of($lock, $fence);
        if ($this->connection->isOpen()) {
            throw new InvalidException(
                'a transaction is already open, and may have read stale data; call FenceTable::transaction() outside '
                . 'it, and move it into the work. For several names, acquire them together with `also`'
            );
        }
        $this->begin($raise, $lock);
        $committed = false;
        try {
            // Only now: during a pause before the raise, a later holder's row may have been pruned.
            $lock->assertHeld();
            $result = $work();
            if (!$this->connection->isAsBegun()) {
                throw new InvalidException(
                    'the work ended the fenced transaction or left a nested one open, so part of it may have been '
                    . 'committed unprotected; it must not commit, roll back, hide a deadlock or a lost connection '
                    . 'or, on MySQL, alter tables'
                );
            }
            if ($result instanceof \Generator) {
                throw new InvalidException(
                    'the work returned a generator, which would run unprotected after the commit; '
                    . 'iterate over it inside the work, as with iterator_to_array()'
                );
            }
            $this->connection->commit();
            $committed = true;
            return $result;
        } finally {
            // A Fiber that is destroyed in the work runs no catch block.
            if (!$committed) {
                $this->connection->abandon();
            }
        }
    }

    /** Leaves a transaction open only if it has raised the fence. */
    private function begin(Raise $raise, LockInterface $lock): void
    {
        $dialect = $this->connection->dialect();
        for ($tries = 1;; $tries++) {
            try {
                $this->connection->begin();
                $raise->run($this->connection, $dialect);
                return;
            } catch (\Throwable $failure) {
                $this->connection->abandon();
                if ($tries === self::TRIES || !Dialect::lostRace($failure)) {
                    throw $failure;
                }
            }
            $lock->assertHeld();
        }
    }
}
