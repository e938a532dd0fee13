<?php

declare(strict_types=1);

namespace Redlock\Internal\Fences;

use Redlock\InvalidException;

/** @internal */
final class Doctrine extends Connection
{
    public function __construct(private readonly \Doctrine\DBAL\Connection $db)
    {
    }

    protected function pdo(): \PDO
    {
        $native = $this->db->getNativeConnection();
        // The other drivers cannot tell whether the work has ended the transaction.
        return $native instanceof \PDO ? $native : throw new InvalidException(
            "a table of fences needs PDO; set Doctrine's driver to pdo_pgsql, pdo_mysql or pdo_sqlite"
        );
    }

    protected function depth(): int
    {
        return $this->db->getTransactionNestingLevel();
    }

    /** Through Doctrine, which then leaves a replica for the primary. */
    public function define(string $sql): void
    {
        $this->db->executeStatement($sql);
    }

    public function begin(): void
    {
        $this->db->beginTransaction();
    }

    public function commit(): void
    {
        $this->db->commit();
    }

    protected function rollBack(): void
    {
        for ($depth = $this->depth(); $depth > 0; $depth--) {
            $this->db->rollBack();
        }
    }

    protected function close(): void
    {
        $this->db->close();
    }
}
