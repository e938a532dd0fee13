<?php

/**
 * Two buyers want the last item. The first is paused until its lock has passed to
 * the second. It wakes and goes on as if nothing had happened, and is kept out.
 *
 *     REDLOCK_URL=redis://127.0.0.1:6379 php examples/php/fence.php
 */

declare(strict_types=1);

use Redlock\Client;
use Redlock\FenceTable;
use Redlock\LockInterface;
use Redlock\LostException;

require __DIR__ . '/../../bindings/php/autoload.php';

$client = new Client(getenv('REDLOCK_URL') ?: 'redis://127.0.0.1:6379');
$file = (string) tempnam(sys_get_temp_dir(), 'fence');
$connect = static fn (): PDO => new PDO("sqlite:$file");
$connect()->exec('CREATE TABLE stock (quantity INTEGER NOT NULL); INSERT INTO stock VALUES (1)');
(new FenceTable($connect()))->create();

$buy = static function (LockInterface $lock, string $buyer) use ($connect): void {
    $pdo = $connect();
    try {
        $outcome = (new FenceTable($pdo))->transaction($lock, static function () use ($pdo): string {
            // Read here, inside the work. Anything that was read before it may be stale.
            $left = $pdo->query('SELECT quantity FROM stock')->fetchColumn();
            if ($left === 0) {
                return 'finds it sold out';
            }
            $pdo->prepare('UPDATE stock SET quantity = ?')->execute([$left - 1]);
            return 'buys the item';
        });
    } catch (LostException) {
        $outcome = 'has lost the lock, and its work does not run';
    }
    echo "$buyer $outcome\n";
};

$sleeper = pcntl_fork();
if ($sleeper === -1) {
    throw new RuntimeException('cannot fork');
}
if ($sleeper === 0) {
    $lock = $client->acquire('stock', ttl: 0.5, wait: INF, renew: true, fence: true);
    // Like a suspended virtual machine, this stops the renewals too.
    posix_kill(posix_getpid(), SIGSTOP);
    $buy($lock, 'the paused holder');
    exit;
}

pcntl_waitpid($sleeper, $status, WUNTRACED);
try {
    $work = static fn (LockInterface $lock) => $buy($lock, 'the next holder');
    $client->synchronized('stock', $work, ttl: 10.0, wait: 10.0, fence: true);
} finally {
    posix_kill($sleeper, SIGCONT);
    pcntl_waitpid($sleeper, $status);
    echo $connect()->query('SELECT quantity FROM stock')->fetchColumn(), " left in stock\n";
    unlink($file);
}
