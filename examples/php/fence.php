<?php

/**
 * A holder is paused until its lock has passed to another. When it wakes, it
 * writes as if nothing had happened, and the store rejects its older fence.
 *
 *     REDLOCK_URL=redis://127.0.0.1:6379 php examples/php/fence.php
 */

declare(strict_types=1);

use Redlock\Client;
use Redlock\Lock;

require __DIR__ . '/../../bindings/php/autoload.php';

$client = new Client(getenv('REDLOCK_URL') ?: 'redis://127.0.0.1:6379');
$file = (string) tempnam(sys_get_temp_dir(), 'fence');
$store = static fn (): PDO => new PDO("sqlite:$file");
$store()->exec("
    CREATE TABLE reports (id INTEGER PRIMARY KEY, author TEXT, fence INTEGER NOT NULL);
    INSERT INTO reports VALUES (1, 'nobody', 0);
");

$write = static function (Lock $lock, string $author) use ($store): void {
    $update = $store()->prepare('UPDATE reports SET author = ?, fence = ? WHERE id = 1 AND fence <= ?');
    $update->execute([$author, $lock->fence(), $lock->fence()]);
    echo "$author writes with fence {$lock->fence()}: ", $update->rowCount() === 1 ? "accepted\n" : "rejected\n";
};

$sleeper = pcntl_fork();
if ($sleeper === -1) {
    throw new RuntimeException('cannot fork');
}
if ($sleeper === 0) {
    $lock = $client->acquire('report:1', ttl: 0.5, wait: INF, renew: true, fence: true);
    // Like a suspended virtual machine, this stops the renewals too.
    posix_kill(posix_getpid(), SIGSTOP);
    $write($lock, 'the paused holder');
    exit;
}

pcntl_waitpid($sleeper, $status, WUNTRACED);
try {
    $work = static fn (Lock $lock) => $write($lock, 'the next holder');
    $client->synchronized('report:1', $work, ttl: 10.0, wait: 10.0, fence: true);
} finally {
    posix_kill($sleeper, SIGCONT);
    pcntl_waitpid($sleeper, $status);
    echo 'the store keeps the work of ', $store()->query('SELECT author FROM reports')->fetchColumn(), "\n";
    unlink($file);
}
