<?php

declare(strict_types=1);

namespace Redlock\Internal\Fences;

use Redlock\InvalidException;

/**
 * A database connection. Its framework begins and ends transactions, so that it can nest
 * its own. The raise goes straight to PDO, past table prefixes, query caches and replicas.
 *
 * @internal
 */
abstract class Connection
{
    /** The one that writes, as it is now: a framework may reconnect. */
    abstract protected function pdo(): \PDO;

    /** How many nested transactions the framework believes to be open. */
    abstract protected function depth(): int;

    abstract public function begin(): void;

    abstract public function commit(): void;

    /** Ends all of the framework's transactions. */
    abstract protected function rollBack(): void;

    /** Makes the framework forget a connection that could not roll back. */
    abstract protected function close(): void;

    /** Runs a statement that changes the schema. */
    public function define(string $sql): void
    {
        $this->execute($sql);
    }

    public function dialect(): Dialect
    {
        $driver = (string) $this->pdo()->getAttribute(\PDO::ATTR_DRIVER_NAME);
        return Dialect::tryFrom($driver) ?? throw new InvalidException(
            "a table of fences needs PostgreSQL, MySQL, MariaDB or SQLite, and this connection's driver is $driver"
        );
    }

    /** @throws \PDOException The connection is broken, which PDO alone can take for an open transaction. */
    public function isOpen(): bool
    {
        if ($this->depth() === 0 && !$this->pdo()->inTransaction()) {
            return $this->isOpenBehindPdo();
        }
        try {
            $this->pairs('SELECT 1, 1');
        } catch (\PDOException $failure) {
            if (!Dialect::foundOpenTransaction($failure)) {
                throw $failure;
            }
        }
        return true;
    }

    /** Whether there is one transaction, for both the framework and the database. */
    public function isAsBegun(): bool
    {
        if ($this->depth() !== 1 || !$this->pdo()->inTransaction()) {
            return false;
        }
        return !$this->reopenSqlite();
    }

    /** Rolls back whatever is open. It throws nothing, since the caller has the first failure to report. */
    public function abandon(): void
    {
        try {
            $this->reopenSqlite();
            if ($this->depth() > 0) {
                // A framework whose rollback finds no transaction goes on counting it.
                $this->strictly(static fn (\PDO $pdo): bool => $pdo->inTransaction() || $pdo->beginTransaction());
                $this->rollBack();
            }
            // One whose commit failed may have stopped counting it.
            $this->strictly(static fn (\PDO $pdo): bool => $pdo->inTransaction() && $pdo->rollBack());
        } catch (\Exception) {
            $this->close();
        }
    }

    /** Gives the number of rows that it changed. */
    public function execute(string $sql): int
    {
        return $this->strictly(static fn (\PDO $pdo): int => (int) $pdo->exec($sql));
    }

    /** @return array<array-key, mixed> The second column by the first. */
    public function pairs(string $sql): array
    {
        // Preparing on the server would cost a round trip.
        $attributes = $this->dialect() === Dialect::MySql ? [\PDO::ATTR_EMULATE_PREPARES => true] : [];
        return $this->strictly(static function (\PDO $pdo) use ($sql): array {
            /** @var \PDOStatement $rows */
            $rows = $pdo->query($sql);
            return $rows->fetchAll(\PDO::FETCH_KEY_PAIR);
        }, $attributes);
    }

    /**
     * Has a failure throw, whichever error mode the application chose.
     *
     * @template T
     * @param \Closure(\PDO): T $step
     * @param array<int, mixed> $attributes Others that the step needs.
     * @return T
     */
    protected function strictly(\Closure $step, array $attributes = []): mixed
    {
        [$pdo, $before] = [$this->pdo(), []];
        try {
            foreach ($attributes + [\PDO::ATTR_ERRMODE => \PDO::ERRMODE_EXCEPTION] as $attribute => $value) {
                $before[$attribute] = $pdo->getAttribute($attribute);
                $pdo->setAttribute($attribute, $value);
            }
            return $step($pdo);
        } finally {
            foreach ($before as $attribute => $value) {
                $pdo->setAttribute($attribute, $value);
            }
        }
    }

    /**
     * PDO may not notice that a statement or an error ended SQLite's transaction, and can then neither
     * roll back nor begin. This says whether that happened, and if so gives it a transaction to end.
     */
    private function reopenSqlite(): bool
    {
        return $this->dialect() === Dialect::Sqlite && $this->pdo()->inTransaction() && $this->beginUnlessOpen();
    }

    /**
     * PDO may not know of a transaction that SQLite began by a statement. The framework's
     * begin is no way to find out, since Doctrine counts one that has failed.
     */
    private function isOpenBehindPdo(): bool
    {
        if ($this->dialect() !== Dialect::Sqlite) {
            return false;
        }
        // This fails while a write has rows left to fetch. BEGIN would take that write in, and a rollback undo it.
        $this->execute('SAVEPOINT redlock; RELEASE redlock');
        if (!$this->beginUnlessOpen()) {
            return true;
        }
        $this->execute('ROLLBACK');
        return false;
    }

    private function beginUnlessOpen(): bool
    {
        try {
            $this->execute('BEGIN');
            return true;
        } catch (\PDOException $failure) {
            return Dialect::foundOpenTransaction($failure) ? false : throw $failure;
        }
    }
}
