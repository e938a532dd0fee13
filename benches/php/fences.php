<?php

// The PHP worker for the table of fences: fences.php DSN URL. driver/fences.go has its protocol.

declare(strict_types=1);

require __DIR__ . '/../../bindings/php/autoload.php';

$pdo = new PDO($argv[1]);
$fences = new Redlock\FenceTable($pdo);
$fences->create();
$pdo->exec('DROP TABLE IF EXISTS counter');
$pdo->exec('CREATE TABLE counter AS SELECT 0 AS total');
if (str_starts_with($argv[1], 'sqlite')) {
    $pdo->exec('PRAGMA synchronous = OFF');
}
$client = new Redlock\Client($argv[2]);

$addOne = static function () use ($pdo): void {
    $total = $pdo->query('SELECT total FROM counter')->fetchColumn();
    $pdo->exec("UPDATE counter SET total = $total + 1");
};

echo "\n";
while ($order = fscanf(STDIN, '%s %d')) {
    [$verb, $count] = $order;
    for ($took = 0; $count > 0; $count--) {
        $lock = $client->acquire('counter', ttl: 60.0, fence: true);
        $began = hrtime(true);
        if ($verb === 'fenced') {
            $fences->transaction($lock, $addOne);
        } else {
            $pdo->beginTransaction();
            $addOne();
            $pdo->commit();
        }
        $took += hrtime(true) - $began;
        $lock->release();
    }
    echo "$took\n";
}
