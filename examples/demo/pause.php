<?php

// Usage: php pause.php URL FILE lock|table. Two holders each add 1 to a counter in a new
// SQLite file. The first is paused past its ttl, between its read and its write.

declare(strict_types=1);

use Redlock\{Client, FenceTable, LockInterface};

require __DIR__ . '/../../bindings/php/autoload.php';

[, $url, $path, $mode] = $argv;

// It gives up at once on a database that is locked, where an application would wait.
$connect = static fn (): PDO => new PDO("sqlite:$path", options: [PDO::ATTR_TIMEOUT => 0]);
$connect()->exec('CREATE TABLE counter (count INTEGER NOT NULL); INSERT INTO counter VALUES (0)');
(new FenceTable($connect()))->create();

$addOne = static function (LockInterface $lock, string $who, Closure $afterReading) use ($connect, $mode): void {
    $pdo = $connect();
    $work = static function () use ($pdo, $who, $afterReading): void {
        $count = $pdo->query('SELECT count FROM counter')->fetchColumn();
        echo "  The $who holder reads $count.\n";
        $afterReading();
        $pdo->prepare('UPDATE counter SET count = ?')->execute([++$count]);
        echo "  The $who holder writes $count.\n";
    };
    $mode === 'table' ? (new FenceTable($pdo))->transaction($lock, $work) : $work();
};

$client = new Client($url);
$first = pcntl_fork();
if ($first === -1) {
    throw new RuntimeException('cannot fork');
}
if ($first === 0) {
    $lock = $client->acquire("counter:$mode", ttl: 2.0, renew: true, fence: true);
    // Like a suspended virtual machine, this stops the renewals too.
    $addOne($lock, 'first', static fn () => posix_kill(posix_getpid(), SIGSTOP));
    exit;
}

$wakeFirst = static function () use ($first): void {
    posix_kill($first, SIGCONT);
    pcntl_waitpid($first, $status);
};
pcntl_waitpid($first, $status, WUNTRACED);
$lock = $client->acquire("counter:$mode", ttl: 60.0, wait: INF, fence: true);
echo "  It is paused, its lock expires, and a second holder acquires.\n";
try {
    $addOne($lock, 'second', $wakeFirst);
} catch (PDOException $failure) {
    echo "  The second holder must wait to read: {$failure->errorInfo[2]}.\n";
    $wakeFirst();
    $addOne($lock, 'second', static fn () => null);
}

$count = $connect()->query('SELECT count FROM counter')->fetchColumn();
printf("  The counter is %d of 2, %d lost.\n", $count, 2 - $count);
exit($mode === 'table' && $count !== 2 ? 1 : 0);
