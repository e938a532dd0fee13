<?php

// Usage: php add.php URL FILE TIMES locked|unlocked. Adds 1 to the number in FILE, TIMES times.

declare(strict_types=1);

require __DIR__ . '/../../bindings/php/autoload.php';

[, $url, $path, $times, $mode] = $argv;

$addOne = static function () use ($path): void {
    $file = new SplFileObject($path, 'r+');
    $count = (int) $file->fgets();
    usleep(1000);
    $file->rewind();
    $file->fwrite(sprintf('%9d', $count + 1));
};

$client = new Redlock\Client($url);
for ($left = (int) $times; $left > 0; $left--) {
    if ($mode === 'locked') {
        $client->synchronized('counter', $addOne, ttl: 10.0, wait: 30.0);
    } else {
        $addOne();
    }
}
