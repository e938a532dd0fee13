<?php

/** The conformance suite's runner for PHP. docs/conformance.md has the protocol. */

declare(strict_types=1);

require __DIR__ . '/../../../../bindings/php/autoload.php';
require __DIR__ . '/Runner.php';

$runner = new Conformance\Runner();
while (($line = fgets(STDIN)) !== false) {
    $runner->answer(rtrim($line, "\n"));
}
