<?php

declare(strict_types=1);

namespace Redlock\Internal\Fences;

/** @internal */
final class Laravel extends Connection
{
    public function __construct(private readonly \Illuminate\Database\Connection $db)
    {
    }

    protected function pdo(): \PDO
    {
        if ($this->db->getRawPdo() === null) {
            $this->db->reconnect();
        }
        return $this->db->getPdo();
    }

    protected function depth(): int
    {
        return $this->db->transactionLevel();
    }

    /** Through Laravel, so that `migrate --pretend` only shows it. */
    public function define(string $sql): void
    {
        $this->db->unprepared($sql);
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
        $this->db->rollBack(0);
    }

    protected function close(): void
    {
        $this->db->disconnect();
    }
}
