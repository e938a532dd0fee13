<?php

// Usage: php worker.php URL METHOD DSN. The twin of the teller in worker_test.go, which describes both.

declare(strict_types=1);

use Redlock\{Client, FenceTable, Lock, LostException, RedlockException, UnavailableException};

require __DIR__ . '/../../bindings/php/autoload.php';

[, $url, $method, $dsn] = $argv;
$client = new Client($url);
// As Laravel has it. A prepared statement is then the dearest.
$pdo = new PDO($dsn, options: [PDO::ATTR_EMULATE_PREPARES => false]);

$reach = static function (string $step, string $pause, Lock $lock): void {
    while ($step === $pause) {
        echo "paused\n";
        if (fgets(STDIN) !== "shorten\n") {
            return;
        }
        try {
            $lock->extend(0.1);
        } catch (RedlockException) {
            // To lose it is the aim.
        }
    }
};

$transfer = static function (Lock $lock, array $changes, string $pause) use ($pdo, $method, $reach): void {
    $balances = [];
    foreach ($changes as $id => $change) {
        $balances[$id] = $pdo->query("SELECT balance FROM accounts WHERE id = $id")->fetchColumn() + $change;
    }
    $reach('read', $pause, $lock);
    usleep(2000);
    $fence = $lock->fence();
    $guard = $method === 'where' ? "AND fence <= $fence" : '';
    foreach ($balances as $id => $balance) {
        if ($pdo->exec("UPDATE accounts SET balance = $balance, fence = $fence WHERE id = $id $guard") === 0) {
            throw new LostException();
        }
        $pdo->exec("INSERT INTO ledger (account, fence) VALUES ($id, $fence)");
    }
};

$control = static function (Lock $lock, Closure $work) use ($pdo, $method, $dsn): void {
    $pdo->beginTransaction();
    try {
        if ($method === 'blind') {
            $rows = array_map(fn ($key) => "('" . hash('sha256', $key->key) . "', $key->fence, 0)", $lock->keys());
            $pdo->exec('INSERT INTO redlock_fences VALUES ' . implode(', ', $rows) . (str_starts_with($dsn, 'pgsql')
                ? ' ON CONFLICT (digest) DO UPDATE SET fence = excluded.fence'
                : ' ON DUPLICATE KEY UPDATE fence = VALUES(fence)'));
        }
        $lock->assertHeld();
        $work();
        $pdo->commit();
    } finally {
        $pdo->inTransaction() && $pdo->rollBack();
    }
};
$guarded = $method === 'table' ? (new FenceTable($pdo))->transaction(...) : $control;

while ($order = fscanf(STDIN, '%d %d %d %d %s')) {
    [$low, $high, $amount, $ttl, $pause] = $order;
    try {
        $lock = $client->acquire("account:$low", $ttl / 1000, INF, renew: true, fence: true, also: ["account:$high"]);
    } catch (UnavailableException) {
        echo "unavailable\n";
        continue;
    }
    $reach('acquired', $pause, $lock);
    try {
        $guarded($lock, static fn () => $transfer($lock, [$low => -$amount, $high => $amount], $pause));
        $outcome = 'committed';
    } catch (LostException) {
        $outcome = 'refused';
    }
    try {
        $lock->release();
    } catch (LostException | UnavailableException) {
        // It may well be lost.
    }
    echo "$outcome\n";
}
