<?php

// The PHP worker: worker.php LIBRARY URL. driver/worker.go has the protocol.

declare(strict_types=1);

namespace Redlock\Bench;

require __DIR__ . '/commands.php';
require __DIR__ . '/libraries.php';

$acquire = locker($argv[1], $argv[2]);
echo "\n";
while (($line = fgets(STDIN)) !== false) {
    $words = explode(' ', trim($line));
    [, $a, $b, $c, $d] = array_pad(array_map(intval(...), $words), 5, 0);
    $answer = match ($words[0]) {
        'cycles' => cycles($acquire, $argv[2], $b, $c),
        'contend' => contend($acquire, $a, $b, $c, $d),
        'take' => take($acquire),
    };
    echo implode(' ', $answer), "\n";
}
