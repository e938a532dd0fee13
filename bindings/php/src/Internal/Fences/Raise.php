<?php

declare(strict_types=1);

namespace Redlock\Internal\Fences;

use Redlock\InvalidException;
use Redlock\KeyedLockInterface;
use Redlock\Kind;
use Redlock\LockInterface;
use Redlock\LostException;

/**
 * The first step of a fenced transaction: it raises a row for each of a lock's keys.
 *
 * @internal
 */
final class Raise
{
    /** A passed fence that is further ahead of our clock is a mistake, and would refuse every later holder. */
    private const SECONDS_AHEAD = 86_400;

    /** @param list<Row> $rows In the order of their keys, which every holder shares, so that none can deadlock. */
    private function __construct(private readonly array $rows)
    {
    }

    /** @throws InvalidException */
    public static function of(LockInterface $lock, ?int $passed): self
    {
        if (!$lock instanceof KeyedLockInterface) {
            // Its name is not enough: the key may have a prefix, and the hold more names.
            $problem = 'does not tell its keys; pass the Redlock\Lock itself, or implement Redlock\KeyedLockInterface';
            throw self::unfit($lock, $problem);
        }
        if ($lock->kind() !== Kind::Exclusive) {
            throw self::unfit($lock, 'is shared, and its holders would refuse each other; upgrade() it first');
        }
        if ($passed !== null && $passed <= 0) {
            throw self::unfit($lock, "cannot have the fence $passed; pass what fence() gave to the one that acquired");
        }
        if ($passed !== null && intdiv($passed, 1_000_000) > time() + self::SECONDS_AHEAD) {
            $problem = "cannot have the fence $passed, which is over a day ahead of this host's clock; "
                . 'pass what fence() gave to the one that acquired, or set the clocks right';
            throw self::unfit($lock, $problem);
        }
        $rows = [];
        foreach ($lock->keys() as $key) {
            if ($key->fence !== null && $passed !== null) {
                throw self::unfit($lock, 'has a fence of its own; pass one only for an adopted lock');
            }
            $fence = $key->fence ?? $passed ?? throw self::unfit(
                $lock,
                'has no fence; acquire it with `fence: true`, or if it is adopted, pass the fence that came with it',
            );
            $rows[] = new Row($key->key, $fence);
        }
        return new self($rows);
    }

    /** @throws LostException|InvalidException|\PDOException */
    public function run(Connection $connection, Dialect $dialect): void
    {
        try {
            $changed = $connection->execute($dialect->raise($this->rows));
        } catch (\PDOException $failure) {
            $cure = 'this database has no table redlock_fences; call FenceTable::create() once, as in a migration';
            throw $dialect->lacksTable($failure) ? new InvalidException($cure, 0, $failure) : $failure;
        }
        if ($dialect->countsRaisedRows() && $changed === count($this->rows)) {
            return;
        }
        $fences = $connection->pairs($dialect->read($this->rows));
        foreach ($this->rows as $row) {
            $stored = (int) ($fences[$row->digest] ?? 0);
            if ($stored > $row->fence) {
                throw $row->refusal($stored);
            }
            if ($stored < $row->fence) {
                throw new InvalidException(
                    "redlock_fences did not keep the fence $row->fence; give it the columns that create() makes"
                );
            }
        }
    }

    private static function unfit(LockInterface $lock, string $problem): InvalidException
    {
        $name = Row::quoted($lock->name());
        return new InvalidException("lock $name $problem");
    }
}
