<?php

declare(strict_types=1);

namespace Redlock\Internal\Fences;

/**
 * PDO with no framework around it.
 *
 * @internal
 */
final class Plain extends Connection
{
    public function __construct(private readonly \PDO $pdo)
    {
    }

    protected function pdo(): \PDO
    {
        return $this->pdo;
    }

    protected function depth(): int
    {
        return (int) $this->pdo->inTransaction();
    }

    public function begin(): void
    {
        $this->strictly(static fn (\PDO $pdo): bool => $pdo->beginTransaction());
    }

    public function commit(): void
    {
        $this->strictly(static fn (\PDO $pdo): bool => $pdo->commit());
    }

    protected function rollBack(): void
    {
        $this->strictly(static fn (\PDO $pdo): bool => $pdo->rollBack());
    }

    /** Only its owner can close a PDO. */
    protected function close(): void
    {
    }
}
