<?php

declare(strict_types=1);

namespace Redlock\Internal\Fences;

/**
 * The SQL of docs/fences.md, by the name of PDO's driver.
 *
 * @internal
 */
enum Dialect: string
{
    case PostgreSql = 'pgsql';
    case MySql = 'mysql';
    case Sqlite = 'sqlite';

    public function create(): string
    {
        return match ($this) {
            // IF NOT EXISTS does not cover a table that another session is creating.
            self::PostgreSql => 'DO $$ BEGIN CREATE TABLE IF NOT EXISTS redlock_fences '
                . '(digest TEXT COLLATE "C" PRIMARY KEY, fence BIGINT NOT NULL, raised_at BIGINT NOT NULL); '
                . 'EXCEPTION WHEN unique_violation OR duplicate_table OR duplicate_object THEN NULL; END $$',
            self::MySql => 'CREATE TABLE IF NOT EXISTS redlock_fences (digest CHAR(64) CHARACTER SET ascii '
                . 'PRIMARY KEY, fence BIGINT NOT NULL, raised_at BIGINT NOT NULL) ENGINE=InnoDB',
            self::Sqlite => 'CREATE TABLE IF NOT EXISTS redlock_fences '
                . '(digest TEXT PRIMARY KEY, fence INTEGER NOT NULL, raised_at INTEGER NOT NULL) WITHOUT ROWID',
        };
    }

    /**
     * The rows hold only hex digits and integers of our own making. As parameters,
     * they would cost a round trip to prepare the statement, and one to drop it.
     *
     * @param list<Row> $rows
     */
    public function raise(array $rows): string
    {
        $now = match ($this) {
            self::PostgreSql => 'EXTRACT(EPOCH FROM now())',
            self::MySql => 'UNIX_TIMESTAMP()',
            self::Sqlite => "strftime('%s', 'now')",
        };
        $conflict = $this === self::MySql
            ? 'ON DUPLICATE KEY UPDATE fence = GREATEST(fence, VALUES(fence)), raised_at = VALUES(raised_at)'
            : 'ON CONFLICT (digest) DO UPDATE SET fence = excluded.fence, raised_at = excluded.raised_at '
                . 'WHERE redlock_fences.fence <= excluded.fence';
        $values = array_map(static fn (Row $row): string => "('$row->digest', $row->fence, $now)", $rows);
        return 'INSERT INTO redlock_fences (digest, fence, raised_at) VALUES ' . implode(', ', $values) . " $conflict";
    }

    /** Whether the raise's count of changed rows leaves out exactly those that refused it. */
    public function countsRaisedRows(): bool
    {
        return $this !== self::MySql;
    }

    /** @param list<Row> $rows */
    public function read(array $rows): string
    {
        $digests = array_column($rows, 'digest');
        $where = "WHERE digest IN ('" . implode("', '", $digests) . "')";
        // MySQL would scan a small table, and lock other names' rows.
        return $this === self::MySql
            ? "SELECT digest, fence FROM redlock_fences FORCE INDEX (PRIMARY) $where FOR UPDATE"
            : "SELECT digest, fence FROM redlock_fences $where";
    }

    public function lacksTable(\PDOException $failure): bool
    {
        return match ($this) {
            self::PostgreSql => $failure->getCode() === '42P01',
            self::MySql => $failure->getCode() === '42S02',
            self::Sqlite => str_contains($failure->getMessage(), 'no such table'),
        };
    }

    /** A serialization failure, a deadlock, or MariaDB's "record has changed since last read". */
    public static function lostRace(\Throwable $failure): bool
    {
        if (!$failure instanceof \PDOException) {
            return false;
        }
        $state = $failure->getCode();
        return $state === '40001' || $state === '40P01' || ($failure->errorInfo[1] ?? null) === 1020;
    }

    /** PostgreSQL's transaction has failed and awaits its rollback, or SQLite was asked for a second one. */
    public static function foundOpenTransaction(\PDOException $failure): bool
    {
        return $failure->getCode() === '25P02'
            || str_contains($failure->getMessage(), 'cannot start a transaction within a transaction');
    }
}
