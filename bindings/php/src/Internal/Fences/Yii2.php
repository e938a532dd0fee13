<?php

declare(strict_types=1);

namespace Redlock\Internal\Fences;

/** @internal */
final class Yii2 extends Connection
{
    public function __construct(private readonly \yii\db\Connection $db)
    {
    }

    protected function pdo(): \PDO
    {
        return $this->db->getMasterPdo();
    }

    protected function depth(): int
    {
        return $this->db->getTransaction()?->getLevel() ?? 0;
    }

    public function begin(): void
    {
        $this->db->beginTransaction();
    }

    public function commit(): void
    {
        $this->db->getTransaction()?->commit();
    }

    protected function rollBack(): void
    {
        while ($this->depth() > 0) {
            $this->db->getTransaction()?->rollBack();
        }
    }

    protected function close(): void
    {
        $this->db->close();
    }
}
